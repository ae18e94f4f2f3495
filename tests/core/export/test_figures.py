import re
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.font_manager import fontManager
from PIL import Image

from tests.helpers.made import AWKWARD, made_grid, made_study, read_table
from thinkin.core.export import Window, export
from thinkin.core.export.canvas import render_canvas
from thinkin.core.export.checkpoints import export_checkpoints
from thinkin.core.export.figure import draw_page
from thinkin.core.export.fonts import drawable
from thinkin.core.present.colours import RAMP, channels, is_dark, smooth
from thinkin.core.present.kind import page_of
from thinkin.core.present.window import Selection

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # a missing glyph is one


def drawn(runs, **selection):
    """The matplotlib figure, and its text as the SVG's comments record it."""
    page, canvases = page_of(runs, Selection(**selection)), []
    svg = render_canvas(
        7, lambda canvas: (draw_page(page, canvas), canvases.append(canvas)), ".svg"
    )
    return canvases[0].figure, " ".join(re.findall(r"<!-- (.*?) -->", svg.decode()))


def test_a_heatmap_has_each_top_token_on_its_entropys_colour():
    grid = made_grid(("a", " b", "音楽", "กิ"), entropy=np.tile([0.0, 5.0, 11.0], (5, 1)))
    figure, text = drawn([grid], window=Window(1.5))
    heatmap = figure.axes[0]
    labels = [label.get_text() for label in heatmap.texts]
    assert labels[:2] + labels[3:6] == ["␣b", "音楽", "a", "␣b", "音楽"]
    assert labels[2].startswith("⟨U+0E01")
    assert [label.get_text() for label in heatmap.get_yticklabels()] == ["2", "2a"]
    colours = [to_hex(colour).upper() for colour in heatmap.collections[0].get_array()[0]]
    assert colours == list(RAMP[::3])
    assert [label.get_color() for label in heatmap.texts[:3]] == ["white", "black", "white"]
    for fact in "my-tuned-lens", "en toward ja", "share tokens", "abc123", "Layers below 2a":
        assert fact in text


def test_text_is_readable_all_along_the_ramp():
    ramp = smooth(RAMP, 500)
    colours = np.array(list(map(channels, ramp)))
    light = ((colours + 0.055) / 1.055) ** 2.4 @ (0.2126, 0.7152, 0.0722) + 0.05
    assert np.where(list(map(is_dark, ramp)), 1.05 / light, light / 0.05).min() > 4.5


def test_a_long_prompt_is_drawn_in_colour_and_says_so():
    grid = made_grid(("a", "b"), 2100, (0, 1), words={}, pins={})
    figure, text = drawn([grid], colouring="language")
    assert figure.axes[0].images[0].get_array().shape == (2, 2048, 3)
    assert "positions 52 to 2,099 in colour only" in text
    assert "leading language" in text


def test_a_studys_panels_hold_its_curves_on_one_scale():
    runs = [made_study(model="a"), made_study(6, 9, seed=1, model="b", only_correct=True)]
    figure, text = drawn(runs)
    first, _, second, entropy = figure.axes
    assert first.get_ylim() == second.get_ylim()
    english, japanese, control, _ = second.lines
    assert (japanese.get_ydata() == runs[1].curves["ja"].mean).all()
    assert (control.get_ydata() == runs[1].control["en"].mean).all()
    assert (entropy.lines[0].get_ydata() == runs[1].entropy.mean).all()
    assert len({line.get_linestyle() for line in (english, japanese, control)}) == 3
    assert len(second.collections) == 2
    assert "n = 3 right of 6 · accuracy 50%" in text


def test_a_study_with_no_curves_says_why():
    assert "dropped every item" in drawn([made_study(0, dropped=3)])[1]


def test_awkward_text_stays_text_and_needs_no_installed_font(tmp_path, monkeypatch):
    own = [font for font in fontManager.ttflist if matplotlib.get_data_path() in font.fname]
    monkeypatch.setattr(fontManager, "ttflist", own)
    grid = made_grid(prompt=" ".join((*AWKWARD, "音乐 한국어")), model=r"$\a$", languages={})
    for suffix in ".svg", ".pdf":
        export([grid], tmp_path / f"figure{suffix}")
    svg = ElementTree.parse(tmp_path / "figure.svg")
    tags = {element.tag.partition("}")[2] for element in svg.iter()}
    assert not tags & {"text", "script", "img", "foreignObject"}
    glyphs = {element.get("id", "").rpartition("-")[0] for element in svg.iter()}
    assert "NotoSansCJKjp-Regular" in glyphs
    assert b"/FontBBox" not in (tmp_path / "figure.pdf").read_bytes()


def test_the_fonts_cover_the_built_in_data():
    data = files("thinkin.data")
    text = "".join((data / name).read_text("utf-8") for name in ("words.csv", "culture.toml"))
    characters = "".join(set(text) - set("\r\n")) + "한국어␣⏎⟨⟩"
    assert drawable(characters) == characters


def test_threads_and_the_users_settings_change_nothing(tmp_path):
    paths = [tmp_path / "first.png", tmp_path / "second.png"]
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        before = dict(matplotlib.rcParams.copy()), list(fontManager.ttflist)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda path: export([made_study()], path), paths))
        assert (dict(matplotlib.rcParams.copy()), fontManager.ttflist) == before
    assert paths[0].read_bytes() == paths[1].read_bytes()
    with Image.open(paths[0]) as image:
        assert np.allclose(np.array(image.getpixel((0, 0))[:3]) / 255, to_rgb("white"))


def test_checkpoints_are_charted_in_order_for_each_setting(tmp_path):
    runs = [
        made_study(seed=step, model=f"owner/model@step{step}", source=source)
        for step in (20, 100)
        for source in ("fr", "zh")
    ]
    export_checkpoints(runs, svg := tmp_path / "chart.svg")
    assert re.findall(r"<!-- (step\d+|\w+ →)", svg.read_text("utf-8")) == [
        *("step100", "step20") * 2,
        *("French →", "Chinese →"),
    ]
    export_checkpoints(runs, table := tmp_path / "chart.csv")
    row = read_table(table)[-1]
    english, japanese = (runs[-1].curves[code].mean for code in ("en", "ja"))
    assert float(row["peak"]) == japanese.max()
    middle = japanese[2:4].sum() / (english + japanese)[2:4].sum()
    assert float(row["middle_share"]) == pytest.approx(middle)
