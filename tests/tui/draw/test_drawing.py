import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.color import ColorSystem

from thinkin.core.present.blocks import Chart
from thinkin.core.results.grid import Grid, TokenTrack
from thinkin.core.results.study import Curve
from thinkin.core.results.summary import summarise
from thinkin.tui.draw.chart import chart_lines
from thinkin.tui.draw.colours import RAMPS, Ink, on_colour
from thinkin.tui.draw.inspection import Inspection
from thinkin.tui.draw.labels import fit_token
from thinkin.tui.state.alignment import align


@given(st.text(max_size=12), st.integers(2, 16))
def test_any_token_fills_its_cell_exactly(text, width):
    label = fit_token(text, width)
    assert cell_len(label) == width
    assert label.isprintable()


def test_a_right_to_left_token_ends_on_a_left_to_right_letter():
    assert fit_token("שלום", 8).rstrip() == "שלוםǀ"


def luminance(colour):
    channels = np.array(colour.get_truecolor().normalized)
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ (0.2126, 0.7152, 0.0722)


@pytest.mark.parametrize("ramp", RAMPS)
@pytest.mark.parametrize(
    "system", [ColorSystem.TRUECOLOR, ColorSystem.EIGHT_BIT, ColorSystem.STANDARD]
)
def test_every_step_is_distinct_and_readable(ramp, system):
    depth = {"TRUECOLOR": "truecolor", "EIGHT_BIT": "256", "STANDARD": "standard"}[system.name]
    styles = list(map(on_colour, Ink(depth, ramp).ramp_colours()))
    shown = {style.bgcolor.downgrade(system).get_ansi_codes() for style in styles}
    assert len(shown) == len(styles)
    for style in styles:
        dark, light = sorted([luminance(style.color), luminance(style.bgcolor)])
        assert (light + 0.05) / (dark + 0.05) >= 4.5


def test_a_chart_puts_peaks_where_they_are_and_names_its_curves():
    layers = np.arange(11)
    curves = {"en": (layers == 5) * 0.5, "日本": (layers == 10) * 1.0}
    chart = Chart("", layers, {label: Curve.exact(values) for label, values in curves.items()})
    lines = [line.plain for line in chart_lines(chart, 46, 10, Ink(None))]
    assert {cell_len(line) for line in lines} == {46}
    assert lines[0][-1] != " "
    assert "日本" in lines[0]
    assert "en" in lines[4]
    assert lines[4][6:][19:21].strip()
    assert not lines[3][6:][18:22].strip()


def test_summary():
    layers = np.arange(11)
    en = np.array([0, 0, 0, 0, 0, 0.1, 0.6, 0.3, 0.1, 0.1, 0])
    ja = np.array([0, 0.2, 0, 0, 0, 0, 0, 0.1, 0.2, 0.1, 0.9])
    summary = summarise(layers, {"en": en, "ja": ja})
    assert (summary.target, summary.takeover_layer) == ("ja", 10)  # a tie is no lead
    assert (summary.languages["en"].peak, summary.languages["en"].peak_layer) == (0.6, 6)
    assert summary.languages["en"].middle_share == pytest.approx(0.75)
    assert summarise(layers, {"en": en / 1e3, "ja": ja / 1e3}).takeover_layer is None


def test_tokens_line_up_by_where_they_end():
    def grid(depth, offsets):
        none, ids = np.zeros(0), list(range(len(offsets)))
        arrays = dict.fromkeys(("top_ids", "top_probs", "entropy", "kl"), none)
        return Grid(
            model="m", layers=np.arange(depth + 1), prompt="ab夜", token_ids=ids, tokens=ids,
            offsets=offsets, next_token=TokenTrack(none, none), **arrays,
        )  # fmt: skip

    alignment = align([grid(2, [0, 2, 3]), grid(4, [1, 2, 3, 3, 3])], None)
    assert alignment.columns == [[0, -1, 1, -1, -1, 2], [-1, 0, 1, 2, 3, 4]]
    assert [rows[::2] for rows in alignment.rows] == [[2, 1, 0], [4, 2, 0]]


@pytest.mark.parametrize("awaited", [False, True])
def test_no_other_chart_stands_in_for_words_that_are_on_their_way(tiny, awaited):
    inspection = Inspection(tiny.lens("night"), 1, 1, awaits_words=awaited)
    text = "".join(map(str, inspection.lines(40, 30, Ink("truecolor", next(iter(RAMPS))))))
    assert ("Scoring the words" in text, "Top probability" in text) == (awaited, not awaited)
