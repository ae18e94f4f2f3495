"""Tries every causal family in transformers: python -m tests.tools.sweep_families [FAMILY...]"""

import copy
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from tests.helpers.families import largest_error, path_of, tiny_network
from tests.helpers.models import save_tiny_tokenizer
from thinkin.core.api import Model
from thinkin.core.model.tokenizer import Tokenizer


def as_loaded(network, dtype):
    """Through a folder, since loading keeps some weights of a half-precision model in float32."""
    with tempfile.TemporaryDirectory() as folder:
        network.save_pretrained(folder)
        return type(network).from_pretrained(folder, dtype=dtype)


def verdict(family, dtype, tolerance, tokenizer):
    try:
        reference = tiny_network(family)
        if dtype != torch.float32:
            reference = as_loaded(reference, dtype)
        with torch.no_grad():
            assert reference(torch.arange(5, 50)[None], use_cache=False).logits.isfinite().all()
    except Exception as error:
        return "not built", repr(error)
    try:
        model = Model(copy.deepcopy(reference), tokenizer, family)
    except Exception as error:
        return "refused", repr(error).rpartition("logit lens: ")[2]
    try:
        error = largest_error(model, reference)
    except Exception as error:
        return "FAILED", repr(error)
    return path_of(model) if error <= tolerance else "WRONG", f"{error:.1g} {path_of(model)}"


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        save_tiny_tokenizer(folder)
        tokenizer = Tokenizer(Path(folder))
    counts = Counter()
    for family in sys.argv[1:] or MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        for dtype, tolerance in (torch.float32, 1e-3), (torch.bfloat16, 0.5):
            outcome, detail = verdict(family, dtype, tolerance, tokenizer)
            counts[str(dtype), outcome] += 1
            print(dtype, family, outcome, detail[:160], sep="\t", flush=True)
    print(sorted(counts.items()))


if __name__ == "__main__":
    main()
