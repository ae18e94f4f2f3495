"""Fits a tuned lens into a folder: resumes, trains, measures on held-out text, and saves."""

import hashlib
import io
import time
from pathlib import Path

import msgspec
import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from thinkin.core.lenses.tuned import files
from thinkin.core.lenses.tuned.lens import Translator, head_sample, translate
from thinkin.core.lenses.tuned.passages import split_passages
from thinkin.core.lenses.tuned.record import UNFINISHED, FitResult, FitSettings, check_destination
from thinkin.core.lenses.tuned.training import Training
from thinkin.core.probes.probe import Probe
from thinkin.core.readout.probed import ProbedModel
from thinkin.core.support.files import write_atomically
from thinkin.core.support.progress import Progress, Report
from thinkin.data.errors import InputError

_SAVE_SECONDS = 15.0


def fit_lens(
    model: ProbedModel,
    text: str,
    folder: Path,
    settings: FitSettings,
    overwrite: bool,
    report: Report,
) -> FitResult:
    settings.check()
    check_destination(folder, overwrite)
    runner, unfinished = model.runner, folder / UNFINISHED
    report(Progress("Tokenising"))
    passages, held_out = split_passages(text, model.tokenizer, runner, settings)
    name = files.base_name(model.origin)
    sample = head_sample(runner.anatomy.head)
    made_from = name, model.origin.revision, model.origin.quantize, sample, settings, text
    identity = hashlib.sha256(msgspec.json.encode(made_from)).hexdigest()

    training = Training(runner, runner.run(passages[:4], Probe()))
    if unfinished.exists() and not _resume(training, unfinished, identity) and not overwrite:
        raise InputError(
            f"{unfinished} is damaged, or is from another text, model or settings. Repeat the "
            "command that began it, choose another folder, or pass --overwrite to start again."
        )
    _train(model, training, passages, settings, unfinished, identity, report)
    logit_kl, tuned_kl = _held_out_kl(
        model, training.translators(runner.anatomy.head.state_dtype), held_out, report
    )
    result = FitResult(
        model=name,
        settings=settings,
        training_tokens=passages.numel(),
        held_out_tokens=held_out.numel(),
        logit_kl=logit_kl,
        tuned_kl=tuned_kl,
        head_sample=sample,
    )
    check_destination(folder, overwrite)  # another fit may have finished here meanwhile
    _save_lens(training.translators(torch.float32), result, model.origin.revision, folder)
    unfinished.unlink(missing_ok=True)
    return result


def _resume(training: Training, path: Path, identity: str) -> bool:
    try:
        with safe_open(path, "pt") as saved:
            shapes = {key: saved.get_slice(key).get_shape() for key in saved.keys()}  # noqa: SIM118
            expected = {key: list(tensor.shape) for key, tensor in training.tensors.items()}
            if saved.metadata() != {"identity": identity} or shapes != expected:
                return False
            for key, tensor in training.tensors.items():
                tensor.copy_(saved.get_tensor(key))
    except SafetensorError:
        return False
    return True


def _train(
    model: ProbedModel,
    training: Training,
    passages: Tensor,
    settings: FitSettings,
    path: Path,
    identity: str,
    report: Report,
) -> None:
    saved_step, due = training.step, time.monotonic() + _SAVE_SECONDS

    def keep() -> None:
        nonlocal saved_step, due
        if training.settled and training.step > saved_step:
            began = time.monotonic()
            write_atomically(path, save(training.tensors, {"identity": identity}))
            # A large model's translators take a while to write.
            wait = max(_SAVE_SECONDS, 10 * (time.monotonic() - began))
            saved_step, due = training.step, time.monotonic() + wait

    try:
        for step in range(training.step, settings.steps):
            report(Progress("Training", step, settings.steps))
            batch = passages[_batch(step, len(passages), settings)]
            training.advance(model.runner.run(batch, Probe()), settings.steps)
            if time.monotonic() >= due:
                keep()
    finally:
        keep()


def _batch(step: int, count: int, settings: FitSettings) -> list[int]:
    """Depends on nothing but the step, so that a resumed fit is the same as an unbroken one."""
    places = (divmod(step * settings.batch + n, count) for n in range(settings.batch))
    return [
        int(np.random.default_rng([settings.seed, epoch]).permutation(count)[index])
        for epoch, index in places
    ]


def _held_out_kl(
    model: ProbedModel, translators: list[Translator], passages: Tensor, report: Report
) -> list[list[float]]:
    """For the logit lens and then the tuned one, at every layer but the last."""
    totals = torch.zeros(2, len(translators))
    for done, passage in enumerate(passages):
        report(Progress("Measuring on held-out text", done, len(passages)))
        states = model.runner.run(passage[None], Probe())
        for total, read in zip(totals, (states, translate(states, translators)), strict=True):
            statistics = model.reader.read(read, passage[:, None], Probe(), ranks_and_kl=True)
            total += statistics.kl[:, :-1].mean(0)
    return (totals / len(passages)).tolist()


def _save_lens(
    translators: list[Translator], result: FitResult, revision: str | None, folder: Path
) -> None:
    tensors = {
        f"{layer}.{name}": tensor.cpu()
        for layer, translator in enumerate(translators)
        for name, tensor in zip(("weight", "bias"), translator, strict=True)
        if tensor is not None
    }
    torch.save(tensors, params := io.BytesIO())
    config = files.LensConfig(
        result.model, len(translators[0][0]), len(translators), base_model_revision=revision
    )
    write_atomically(folder / files.PARAMS[0], params.getvalue())
    for name, content in (files.RECORD, result), (files.CONFIG, config):
        write_atomically(folder / name, msgspec.json.format(msgspec.json.encode(content)) + b"\n")
