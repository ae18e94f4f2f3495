"""Retakes the docs' pictures from the real app in tmux. Takes the folder of Gemma 3 270M."""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.helpers.models import GPT2, SMOLLM
from tests.helpers.terminal import THINKIN, Terminal
from tests.tools.picture import paint

IMAGES = Path(__file__).parents[2] / "docs" / "images"
EXAMPLES = {"eau": "水", "chien": "犬", "livre": "本", "montagne": "山"}
PROMPT = "".join(f'Français: "{fr}" - 日本語: "{ja}"\n' for fr, ja in EXAMPLES.items())
PROMPT += 'Français: "nuit" - 日本語: "'


@contextmanager
def picture(name, *arguments, size):
    with tempfile.TemporaryDirectory() as folder:
        env = {"XDG_STATE_HOME": folder}
        app = Terminal(Path(folder) / "tmux", THINKIN, *arguments, size=size, env=env)
        try:
            yield app
            app.wait_for("Esc cancels", gone=True, seconds=300)
            app.wait_for("float32")
            time.sleep(0.5)
            paint(app.screen(colours=True), IMAGES / f"{name}.png")
            print(app.screen())
        finally:
            app.close()
            time.sleep(1)


if __name__ == "__main__":
    gemma = sys.argv[1]
    with picture("lens", size=(120, 32)) as app:
        app.wait_for("takes over")
        app.press(*"jjjjj")
    models = "-m", gemma, "-m", SMOLLM, "-m", GPT2
    words = "--word", "en=night", "--word", "ja=夜"
    with picture("compare", *models, "-p", PROMPT, *words, size=(135, 38)) as app:
        app.wait_for("takes over")
        app.wait_for("Esc cancels", gone=True)
        app.press(*"j" * 7)
    with picture("study", "-m", gemma, size=(100, 28)) as app:
        app.wait_for("Prompt")
        app.press("3", "e", *["Down"] * 5, "4", "0", "Enter")
        app.wait_for("n = 40 ", seconds=300)
