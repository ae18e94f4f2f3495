"""Choose a shift's layer and strength on some held-out words, then test it on the others.

Run it as `python -m tests.tools.measure_shift MODEL`.
"""

import sys
import time
from dataclasses import replace

from thinkin.core import load
from thinkin.core.interventions.prompt_pairs import prompt_pairs
from thinkin.core.interventions.shift import default_layer
from thinkin.core.interventions.shift_trial import try_shift

CHOOSING_ROWS = 28


def main(name):
    model = load(name, dtype="float32")
    depth = int(model.origin.layers[-1])
    for source, target in ("ja", "zh"), ("fr", "ja"):
        started = time.process_time()
        direction = model.language_direction(source, target)
        print(f"{source}→{target}: measured in {time.process_time() - started:.1f} s of CPU time")
        pairs = prompt_pairs(source, target)
        choosing = replace(pairs, held_out=pairs.held_out[:CHOOSING_ROWS])
        testing = replace(pairs, held_out=pairs.held_out[CHOOSING_ROWS:])

        def moved(words, shift, limit=None):
            trial = try_shift(model, words, shift, limit)
            print(shift.description, len(trial.rows), trial.unshifted, trial.shifted, trial.random)
            return trial.shifted.target

        layers = depth // 2, default_layer(depth), depth * 5 // 6
        candidates = [(layer, strength) for layer in layers for strength in (1, 2)]
        best = max(candidates, key=lambda pair: moved(choosing, direction.shift(*pair), 16))
        print("Chosen:", best, "concentration:", direction.concentration(best[0])[[0, 7, 31, 127]])
        for dimensions in None, 32:
            moved(testing, direction.shift(*best, dimensions), 64)


if __name__ == "__main__":
    main(sys.argv[1])
