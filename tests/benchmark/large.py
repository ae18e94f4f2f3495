"""The benchmark on random weights in the shape of Llama 2 13B. It downloads nothing."""

import gc
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from tests.benchmark.contenders import Hooks, Thinkin, timed
from tests.benchmark.race import race
from tests.models import save_tiny_tokenizer
from thinkin.core.model.kernels import import_bitsandbytes, install_products
from thinkin.core.model.model import Model
from thinkin.core.model.tokenizer import Tokenizer

SHAPES = {
    "13b": {"hidden_size": 5120, "intermediate_size": 13824, "num_hidden_layers": 40},
    "small": {"hidden_size": 512, "intermediate_size": 1408, "num_hidden_layers": 6},
    "tiny": {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1},
}


def random_network(shape, device):
    torch.manual_seed(0)
    heads = SHAPES[shape]["hidden_size"] // 128
    vocabulary = 320 if shape == "tiny" else 32000
    config = LlamaConfig(**SHAPES[shape], num_attention_heads=heads, vocab_size=vocabulary)
    dtype = torch.float32 if device == "cpu" else torch.float16
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def quantise(network, device):
    """Swap the blocks' linear layers for bitsandbytes' 8-bit ones, as transformers would."""
    layers = import_bitsandbytes().nn
    for parent in list(network.model.layers.modules()):
        for name, plain in list(parent.named_children()):
            if type(plain) is torch.nn.Linear:
                sizes = plain.in_features, plain.out_features, False
                with torch.device("meta"):
                    layer = layers.Linear8bitLt(*sizes, has_fp16_weights=False, threshold=6.0)
                layer.weight = layers.Int8Params(plain.weight.data.cpu(), requires_grad=False)
                setattr(parent, name, layer.to(device))
    return network.eval()


def weight_bytes(network):
    return sum(
        weight.numel() * weight.element_size() for weight in network.model.layers.parameters()
    )


class Forward:
    def __init__(self, network):
        self.network = network

    def run(self, length):
        ids = torch.randint(256, (1, length), device=self.network.device)
        return self.network.model(ids, use_cache=False).last_hidden_state.cpu()


def eight_bit(shape, device, rounds):
    print("\n| Tokens, 8-bit forward pass | thinkin | bitsandbytes | ratio |\n|---|---|---|---|")
    times = {}
    for ours in True, False:
        network = random_network(shape, device)
        half = 2 * sum(weight.numel() for weight in network.model.layers.parameters())
        quantise(network, device)
        if ours:
            install_products(network)
            size = weight_bytes(network)
        for length in 1, 96, 512:
            runs = [timed(Forward(network), "run", {"length": length}) for _ in range(rounds + 1)]
            times[ours, length] = median(seconds for seconds, _ in runs[1:])
        del network
        gc.collect()
    for length in 1, 96, 512:
        own, default = times[True, length], times[False, length]
        print(f"| {length} | {own:.3g} s | {default:.3g} s | {default / own:.2f}x |")
    print(f"\nThe blocks' 8-bit weights: {size / 1e9:.2f} GB. In 16 bits: {half / 1e9:.2f} GB.")


def run(shape, rounds):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if shape == "13b" and device == "cpu":
        raise SystemExit("The 13B shape needs a GPU with 80 GB. Without one, pass --shape small.")
    with tempfile.TemporaryDirectory() as folder:
        save_tiny_tokenizer(folder)
        tokenizer = Tokenizer(Path(folder))
    both = {
        "thinkin": Thinkin(Model(random_network(shape, device), tokenizer, shape)),
        "hooks": Hooks(random_network(shape, device)),
    }
    card = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    runners = {name: partial(timed, contender) for name, contender in both.items()}
    race(f"{shape}, {card}", runners, tokenizer, rounds, exact=device == "cpu")
    del both, runners
    gc.collect()
    eight_bit(shape, device, rounds)
