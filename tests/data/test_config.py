"""Aliases and presets, built in and from the config file."""

import pytest

from thinkin.core import InputError
from thinkin.core.hub.spec import resolve_specs
from thinkin.data.folders import config_file

OWN = """
[aliases]
swallow = "/models/燕"

[presets.mine]
models = ["swallow", "llama2@main"]
quantize = "4bit"
"""


def write_config(text, encoding="utf-8"):
    config_file().parent.mkdir(parents=True)
    config_file().write_text(text, encoding, newline="\r\n")


def resolved(*args, **settings):
    return [(spec.name, spec.quantize) for spec in resolve_specs(*args, **settings)]


def test_the_papers_preset_is_its_three_models_in_8bit():
    write_config("")
    assert resolved(preset="paper") == [
        ("meta-llama/Llama-2-13b-hf", "8bit"),
        ("tokyotech-llm/Swallow-13b-hf", "8bit"),
        ("llm-jp/llm-jp-13b-v2.0", "8bit"),
    ]
    assert {bits for _, bits in resolved(preset="paper", quantize="none")} == {None}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_users_names_are_laid_over_the_built_in_ones(encoding):
    write_config(OWN, encoding)
    assert resolved(preset="mine") == [
        ("/models/燕", "4bit"),
        ("meta-llama/Llama-2-13b-hf@main", "4bit"),
    ]
    with pytest.raises(InputError, match="paper, paper-7b, small, mine"):
        resolved(preset="other")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[aliases\n", "line 1"),
        ("[alias]\n", "unknown field `alias`"),
        ('[presets.a]\nmodels = "gpt2"', "array"),
        ("[presets.a]\nmodels = []", "length"),
        ('[presets.a]\nmodels = ["x"]\nquantize = "3bit"', "3bit"),
    ],
)
def test_a_damaged_config_is_named_with_its_fault(text, cause):
    write_config(text)
    with pytest.raises(InputError, match=f"config.toml.*{cause}"):
        resolved(["llama2"])
