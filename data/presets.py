"""The models that thinkin knows by name."""

from typing import Annotated, Literal

import msgspec

Quantize = Literal["8bit", "4bit"]


class Preset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    models: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    quantize: Quantize | None = None


class KnownModel(msgspec.Struct, frozen=True):
    role: str
    parameters: float
    """Rounded, so that a size can be shown before the Hub has answered."""


STARTER_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

ALIASES = {
    "llama2": "meta-llama/Llama-2-13b-hf",
    "swallow": "tokyotech-llm/Swallow-13b-hf",
    "llm-jp": "llm-jp/llm-jp-13b-v2.0",
}

PRESETS = {
    "paper": Preset(tuple(ALIASES.values()), quantize="8bit"),
    "paper-7b": Preset(
        ("meta-llama/Llama-2-7b-hf", "tokyotech-llm/Swallow-7b-hf", "llm-jp/llm-jp-3-3.7b")
    ),
    "small": Preset(
        ("HuggingFaceTB/SmolLM2-360M", "SakanaAI/TinySwallow-1.5B", "llm-jp/llm-jp-3-440m")
    ),
}

_ENGLISH = "English-centric"
_CONTINUED = "continued in Japanese"
_BALANCED = "balanced from scratch"

KNOWN_MODELS = {
    STARTER_MODEL: KnownModel(_ENGLISH, 0.135e9),
    "meta-llama/Llama-2-13b-hf": KnownModel(_ENGLISH, 13.0e9),
    "tokyotech-llm/Swallow-13b-hf": KnownModel(_CONTINUED, 13.1e9),
    "llm-jp/llm-jp-13b-v2.0": KnownModel(_BALANCED, 13.7e9),
    "meta-llama/Llama-2-7b-hf": KnownModel(_ENGLISH, 6.7e9),
    "tokyotech-llm/Swallow-7b-hf": KnownModel(_CONTINUED, 6.8e9),
    "llm-jp/llm-jp-3-3.7b": KnownModel(_BALANCED, 3.8e9),
    "HuggingFaceTB/SmolLM2-360M": KnownModel(_ENGLISH, 0.36e9),
    "SakanaAI/TinySwallow-1.5B": KnownModel(_CONTINUED, 1.5e9),
    "llm-jp/llm-jp-3-440m": KnownModel(_BALANCED, 0.45e9),
}
