"""Runs the contenders in turns on the same fresh inputs, and checks that they agree."""

import json
import random
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from pydoc_data.topics import topics
from statistics import median

import numpy as np

from tests.benchmark import contenders
from thinkin.core.readout.sequences import word_sequences
from thinkin.core.study.plan import StudyPlan

PEERS = ("nnsight", "transformer-lens")
STUDY_ITEMS = 8
PATIENCE = 60
"""Seconds after which a job gets no further round."""

_WORDS = " ".join(topics.values()).split()
_draw = random.Random()


def fresh_prompt(tokenizer, length):
    """Exactly `length` tokens of Python's reference manual, from a random place."""
    while True:
        start = _draw.randrange(len(_WORDS) - length)
        ids = tokenizer.encode_prompt(" ".join(_WORDS[start : start + length]))[:length]
        # SentencePiece puts a space before the text.
        prompt = tokenizer.decode(ids[len(tokenizer.leading) :]).removeprefix(" ")
        if tokenizer.encode_prompt(prompt) == ids:
            return {"prompt": prompt, "ids": ids}


def fresh_study(tokenizer, count=STUDY_ITEMS):
    plan = StudyPlan("translation", "ja", "fr", ("en", "fr", "zh"), seed=_draw.randrange(10**6))
    items = []
    for item in _draw.sample(plan.items(), count):
        ids = tokenizer.encode_prompt(item.prompt)
        spell = partial(word_sequences, tokenizer, item.prompt, tokenizer.encode(item.prompt))
        found = {code: spell(word, code) for code, word in item.words.items()}
        sequences = {code: list(map(list, each)) for code, each in found.items()}
        items.append(
            {"prompt": item.prompt, "ids": ids, "words": item.words, "sequences": sequences}
        )
    return {"items": items}


def peer_python(name, folder):
    """The peer's own environment, made on first use with the same torch as ours."""
    python = folder / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        torch = f"torch=={version('torch').partition('+')[0]}"
        subprocess.run([python, "-m", "pip", "install", "-q", torch, name], check=True)
    return python


@contextmanager
def process_of(name, model, python=sys.executable, **settings):
    """The contender's process, and a function that has it do a job."""
    command = [python, "-P", contenders.__file__, name, str(model), json.dumps(settings)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:

        def run(job, arguments):
            print(json.dumps([job, arguments]), file=process.stdin, flush=True)
            reply = process.stdout.readline()
            assert reply, f"{name} has stopped"
            seconds, arrays = json.loads(reply)
            return seconds, list(map(np.array, arrays))

        yield process, run


@contextmanager
def served(model, peers_folder):
    pythons = {"thinkin": sys.executable, "hooks": sys.executable}
    pythons |= {name: peer_python(name, peers_folder) for name in PEERS if peers_folder}
    with ExitStack() as stack:
        yield {n: stack.enter_context(process_of(n, model, p))[1] for n, p in pythons.items()}


def disagreement(ours, theirs):
    """The largest difference in a probability and in entropy, and the top tokens that differ."""
    if len(ours) == 1:
        return np.abs(ours[0] - theirs[0]).max(), 0, 0
    ids, probs = theirs[:2]
    clear = probs[..., 0] - probs[..., 1] > 1e-3 * probs[..., 0]
    differing = int(((ours[0][..., 0] != ids[..., 0]) & clear).sum())
    gaps = [np.abs(own - other).max() for own, other in zip(ours, theirs, strict=True)]
    # KL reaches hundreds of bits, where the others' float32 softmax is good to four digits.
    assert len(ours) == 3 or np.allclose(ours[3], theirs[3], rtol=1e-3, atol=0.01)
    return max(gaps[1:2] + gaps[4:5]), gaps[2], differing


def appended(tokenizer, runners):
    """Shows thinkin a 400-token prompt, and returns it with one more word."""
    base = fresh_prompt(tokenizer, 400)
    runners["thinkin"]("whole_grid", base)
    prompt = base["prompt"] + " language"
    return {"prompt": prompt, "ids": tokenizer.encode_prompt(prompt)}


def race(title, runners, tokenizer, rounds):
    """Prints a row of median seconds for each job."""
    jobs = {
        f"{kind} grid, {n} tokens": (f"{kind}_grid", partial(fresh_prompt, tokenizer, n))
        for kind in ("whole", "bare")
        for n in (96, 512)
    }
    jobs["word appended to 400, bare"] = "bare_grid", lambda: appended(tokenizer, runners)
    jobs[f"study, {STUDY_ITEMS} items"] = "study", lambda: fresh_study(tokenizer)
    warm_up = [("whole_grid", fresh_prompt(tokenizer, 24)), ("study", fresh_study(tokenizer, 1))]
    for run in runners.values():
        for job in warm_up:
            run(*job)

    print(f"\n| {title} | {' | '.join(runners)} | ratio | Δp | Δbits |")
    print("|---" * (len(runners) + 4) + "|")
    for name, (job, make_input) in jobs.items():
        times, errors = {contender: [] for contender in runners}, []
        for _ in range(rounds):
            arguments, results = make_input(), {}
            for contender, run in runners.items():
                time.sleep(0.2)  # for the last one's threads to stop spinning
                seconds, results[contender] = run(job, arguments)
                times[contender].append(seconds)
            errors += [disagreement(results["thinkin"], other) for other in results.values()]
            if sum(map(sum, times.values())) > PATIENCE:
                break
        ours, *others = medians = [median(seconds) for seconds in times.values()]
        probability, bits, differing = np.max(errors, axis=0)
        cells = " | ".join(f"{seconds:.3g} s" for seconds in medians)
        ratio = min(others) / ours
        print(f"| {name} | {cells} | {ratio:.1f}x | {probability:.0e} | {bits:.0e} |", flush=True)
        assert probability <= 1e-3 and bits <= 0.01 and not differing, name
