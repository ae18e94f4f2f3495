"""The same two jobs in each tool. Run as a script, it serves one tool in that tool's environment.

At every layer and position, a bare grid is the top five tokens and the entropy. A whole grid adds
KL to the last layer and the next token's probability and rank. thinkin always computes it whole.
"""

import ctypes
import json
import math
import os
import sys
import time
from functools import partial

import numpy as np
import torch

TOP_K = 5


def parts(network):
    """The blocks and the final norm of the families that are benchmarked."""
    if network.config.model_type == "gpt2":
        return network.transformer.h, network.transformer.ln_f
    return network.model.layers, network.model.norm


def bits(probs, logprobs):
    return -(probs * logprobs).sum(-1) / math.log(2)


def stacked(layers):
    return [torch.stack(column).cpu().numpy() for column in zip(*layers, strict=True)]


class Peer:
    """Reads out one layer at a time. A study's item is one batch with a row for each sequence,
    read only at the positions that count."""

    def residuals(self, batch):
        """The stream at each layer, and the function from it to log-probabilities."""
        raise NotImplementedError

    def _tables(self, ids):
        """Log-probabilities, probabilities and entropy, from the last layer down."""
        states, head = self.residuals(torch.tensor([ids]))
        for state in reversed(states):
            logprobs = head(state[0])
            probs = logprobs.exp()
            yield logprobs, probs, bits(probs, logprobs)

    def bare_grid(self, prompt, ids):
        layers = [(*probs.topk(TOP_K)[::-1], entropy) for _, probs, entropy in self._tables(ids)]
        return stacked(layers[::-1])

    def whole_grid(self, prompt, ids):
        layers, final = [], None
        for logprobs, probs, entropy in self._tables(ids):
            final = final or (probs, entropy)
            following = logprobs[range(len(ids) - 1), ids[1:]]
            rank = (logprobs[:-1] > following[:, None]).sum(1) + 1
            kl = bits(final[0], logprobs) - final[1]
            layers.append((*probs.topk(TOP_K)[::-1], entropy, kl, following.exp(), rank))
        return stacked(layers[::-1])

    def first_cells(self, prompt, ids):
        states, head = self.residuals(torch.tensor([ids]))
        logprobs = head(torch.stack([state[0, -1:] for state in states]))
        found = *logprobs.exp().topk(TOP_K)[::-1], bits(logprobs.exp(), logprobs)
        return [tensor.cpu().numpy() for tensor in found]

    def token_logprobs(self, batch, rows, columns, targets):
        states, head = self.residuals(batch)
        return torch.stack([head(s[rows, columns])[range(len(rows)), targets] for s in states])

    def study(self, items):
        return [np.array([self._score(item["ids"], item["sequences"]) for item in items])]

    def _score(self, ids, languages):
        sequences = [sequence for language in languages.values() for sequence in language]
        longest = max(map(len, sequences))
        batch = torch.tensor([ids + s[:-1] + [0] * (longest - len(s)) for s in sequences])
        steps = [(r, len(ids) - 1 + n, t) for r, s in enumerate(sequences) for n, t in enumerate(s)]
        logprobs = self.token_logprobs(batch, *map(list, zip(*steps, strict=True)))
        totals = torch.stack([s.sum(1) for s in logprobs.split(list(map(len, sequences)), 1)])
        words = totals.double().split(list(map(len, languages.values())))
        return [word.logsumexp(0).exp().cpu().numpy() for word in words]


class Hooks(Peer):
    def __init__(self, name, dtype="float32", device="cpu", quantize=None):
        sys.modules["kernels"] = None  # or bitsandbytes would ask the Hub for code
        from transformers import AutoModelForCausalLM, BitsAndBytesConfig

        settings = {"dtype": getattr(torch, dtype), "device_map": device, "use_kernels": False}
        if quantize:
            settings["quantization_config"] = BitsAndBytesConfig(load_in_8bit=True)
        self.network = AutoModelForCausalLM.from_pretrained(name, **settings)
        self.quantize = quantize

    def _score(self, ids, languages):
        if self.quantize and sys.platform == "linux":
            # bitsandbytes leaves holes in the heap, and at 13B would run out of 24 GB in a study.
            ctypes.CDLL(None).malloc_trim(0)
        return super()._score(ids, languages)

    def residuals(self, batch):
        (blocks, norm), states = parts(self.network), []
        hooks = [blocks[0].register_forward_pre_hook(lambda _, args: states.append(args[0]))]
        hooks += [b.register_forward_hook(lambda _, __, out: states.append(out)) for b in blocks]
        self.network.base_model(batch.to(self.network.device), use_cache=False)
        for hook in hooks:
            hook.remove()
        return states, lambda x: self.network.lm_head(norm(x)).float().log_softmax(-1)


class Exact(Hooks):
    """The same weights, with everything else in float32. It is the reference, and is not timed."""

    def __init__(self, name, **settings):
        super().__init__(name, **settings)

        def product(layer, x):
            rows = zip(layer.weight.data.split(512), layer.weight.SCB.split(512), strict=True)
            return torch.cat([x @ (codes * (peak / 127)[:, None]).T for codes, peak in rows], -1)

        for layer in self.network.modules():
            if type(layer).__name__ == "Linear8bitLt":
                layer.forward = partial(product, layer)
        for weight in filter(torch.is_floating_point, self.network.parameters()):
            weight.data = weight.data.float()


class Nnsight(Peer):
    def __init__(self, name):
        from nnsight import TransformersModel

        self.model = TransformersModel(
            name, task="text-generation", dispatch=True, dtype=torch.float32, device="cpu"
        )

    def residuals(self, batch):
        import nnsight

        model = self.model
        blocks, norm = parts(model)
        with model.trace(batch) as tracer:
            states = nnsight.save([blocks[0].input])
            for block in blocks:
                states.append(block.output)
            tracer.stop()
        return states, lambda x: model.lm_head(norm(x)).log_softmax(-1)


class TransformerLens(Peer):
    def __init__(self, name):
        from transformer_lens.model_bridge import TransformerBridge
        from transformer_lens.tools.analysis import logit_lens

        self.model = TransformerBridge.boot_transformers(name, device="cpu", dtype=torch.float32)
        self.lens = logit_lens
        self.model.eval()

    def _tables(self, ids):
        names = ("hook_resid_pre", "hook_resid_post")
        _, cache = self.model.run_with_cache(
            torch.tensor([ids]), names_filter=lambda name: name.endswith(names), return_type=None
        )
        for layer in range(self.model.cfg.n_layers, -1, -1):
            read = self.lens(cache, layers=[layer], positions=None, return_type="log_probs").readout
            yield read.values[0, 0], read.values[0, 0].exp(), read.entropy[0, 0] / math.log(2)

    def bare_grid(self, prompt, ids):
        readout = self.lens(
            self.model, torch.tensor([ids]), positions=None, top_k=TOP_K, return_type="probs"
        ).readout
        found = readout.top_ids, readout.values, readout.entropy / math.log(2)
        return [array[:, 0].numpy() for array in found]

    def token_logprobs(self, batch, rows, columns, targets):
        first = min(columns)
        wanted = torch.zeros(len(batch), batch.shape[1] - first, dtype=torch.long)
        columns = [column - first for column in columns]
        wanted[rows, columns] = torch.tensor(targets)
        result = self.lens(
            self.model, batch, positions=(first, None), targets=wanted, return_type="log_probs"
        )
        return result.values[:, rows, columns, 0]


class Thinkin:
    """Starts from text, so its time includes tokenising."""

    def __init__(self, name, dtype="float32", device="cpu", quantize=None):
        from thinkin.core import load

        self.model = load(name, dtype=dtype, device=device, quantize=quantize)

    def first_cells(self, prompt, ids):
        from thinkin.core.probes.query import LensQuery

        grid = next(s.grid for s in self.model.stream(LensQuery(prompt)) if s.ready[-1])
        return [array[:, -1:] for array in (grid.top_ids, grid.top_probs, grid.entropy)]

    def whole_grid(self, prompt, ids):
        grid = self.model.lens(prompt, TOP_K)
        assert grid.token_ids == ids
        following = np.exp(grid.next_token.logprob), grid.next_token.rank
        return [grid.top_ids, grid.top_probs, grid.entropy, grid.kl, *following]

    def bare_grid(self, prompt, ids):
        return self.whole_grid(prompt, ids)[:3]

    def study(self, items):
        words = {code: [item["words"][code] for item in items] for code in items[0]["words"]}
        scores = self.model.score([item["prompt"] for item in items], words)
        return [np.exp(np.stack(list(scores.logprob.values()), axis=1))]


CONTENDERS = {
    "thinkin": Thinkin,
    "hooks": Hooks,
    "exact": Exact,
    "nnsight": Nnsight,
    "transformer-lens": TransformerLens,
}


@torch.no_grad()
def timed(contender, job, arguments):
    """Results are NumPy arrays, so a GPU has finished by the time that the clock stops."""
    began = time.perf_counter()
    arrays = getattr(contender, job)(**arguments)
    return time.perf_counter() - began, arrays


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    served = CONTENDERS[sys.argv[1]](sys.argv[2], **json.loads(sys.argv[3]))
    for line in sys.stdin:
        seconds, arrays = timed(served, *json.loads(line))
        print(json.dumps([seconds, [array.tolist() for array in arrays]]), file=replies)
