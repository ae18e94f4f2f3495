import base64
import io
import re
from html.parser import HTMLParser

from fontTools.ttLib import TTFont
from msgspec.structs import replace

from tests.helpers.made import AWKWARD, made_grid, made_study
from thinkin.core.export import export, web
from thinkin.core.export.paper import write_paper
from thinkin.core.study.paper import Experiment
from thinkin.data.culture import culture_questions


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.source = [], [], path.read_text("utf-8")
        self.feed(self.source)
        for tag, attributes in self.tags:
            assert tag not in ("script", "link", "svg", "iframe")
            assert not any(name.startswith("on") for name in attributes)
            assert attributes.get("src", "data:").startswith("data:")
        assert "\x1b" not in self.source

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)

    def hovers(self):
        return [attributes["title"] for _, attributes in self.tags if "title" in attributes]


def test_a_lens_page_has_every_cell_as_text_and_its_own_font(tmp_path):
    export([grid := made_grid(model=AWKWARD[1])], path := tmp_path / "lens.html")
    page = Page(path)
    assert {AWKWARD[0], AWKWARD[1], "␛[2J", "2a"} <= set(page.text)
    assert len(page.hovers()) == 15
    assert f"{grid.top_probs[-1, 0, 1]:.3f} " in page.hovers()[0]
    assert f"KL {grid.kl[-1, 0]:.2f}" in page.hovers()[0]
    font = base64.b64decode(re.search(r"font/woff;base64,([^)]+)", page.source)[1])
    assert {*map(ord, "音楽")} <= TTFont(io.BytesIO(font)).getBestCmap().keys()


def test_a_table_past_the_limit_keeps_the_end_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "MAX_CELLS", 4)
    grid = made_grid(("a", "b"), 3, (0, 1), words={}, pins={}, languages={})
    export([grid], path := tmp_path / "lens.html")
    assert "The table has positions 1 to 2. The CSV has every cell." in Page(path).text
    assert len(Page(path).hovers()) == 4


def test_a_study_page_lists_its_items(tmp_path):
    export([made_study(text=AWKWARD[0], notes=[AWKWARD[1]])], path := tmp_path / "study.html")
    assert {f"{AWKWARD[0]}⏎{row}" for row in range(4)} <= set(Page(path).text)


def test_the_paper_page_sets_each_result_beside_its_claim(tmp_path):
    grid = made_grid(("a", "b"), 2, (0, 1, 2, 3, 4), pins={}, languages={})
    word, questions = replace(grid.words["en"], sequences=[]), culture_questions()[:2]
    grids = [
        replace(grid, prompt=q.prompt, words=dict.fromkeys(q.by_language(), word), overlaps=[])
        for q in questions
    ]
    study = made_study()
    index = write_paper(
        [
            Experiment("figure-2", "Figure 2", "The first claim.", studies=[study]),
            Experiment("figure-4", "Figure 4", "The second claim.", grids=grids),
        ],
        tmp_path,
    )
    assert {path.name for path in tmp_path.iterdir()} == {"index.html"} | {
        f"figure-{n}.{suffix}" for n in (2, 4) for suffix in ("csv", "svg", "png", "pdf")
    }
    text = " ".join(Page(index).text)
    peak = f"{study.curves['en'].mean.max():.3f}"
    order = "first claim", peak, "built-in", "second claim", *(q.gloss for q in questions)
    assert re.search(".*".join(map(re.escape, order)), text, re.DOTALL)
    figure = (tmp_path / "figure-4.svg").read_text("utf-8")
    assert figure.count("Layers below 2 are left out") == 1
