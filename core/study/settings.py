"""A study's settings. The commands' options, the app's form and a sweep's keys come from here."""

from typing import Annotated, Any

from thinkin.core.probes.probe import Probe
from thinkin.core.probes.words import SCORINGS
from thinkin.core.support.options import Option, options_of
from thinkin.data.tasks import TASKS

BANDS = ("gaussian", "bootstrap")


class StudySettings(Probe, frozen=True, forbid_unknown_fields=True):
    task: Annotated[str, Option("what the prompts ask", choices=TASKS)]
    target: Annotated[str, Option("the language of the answer", "LANG", example="ja")]
    source: Annotated[
        str | None, Option("the language to translate from", "LANG", example="fr")
    ] = None
    track: Annotated[
        tuple[str, ...] | str | None,
        Option("languages to follow besides the target", "LANG,…", blank="en, ja and the source"),
    ] = None
    words: Annotated[
        Any, Option("a CSV, TSV or xlsx list", "FILE", label="Word list", blank="built in")
    ] = None
    limit: Annotated[int | None, Option("score the first N rows only", blank="every row")] = None
    shots: Annotated[int | None, Option("examples in a prompt", blank="4, or 2 for cloze")] = None
    seed: Annotated[int, Option("for examples, controls and the bootstrap")] = 0
    synonyms: Annotated[bool, Option("count a word's synonyms too")] = False
    scoring: Annotated[str, Option("what counts as the word", choices=SCORINGS)] = "word"
    # The Study tab has a key for each of these two.
    band: Annotated[str, Option("the kind of interval", choices=BANDS, label=None)] = "gaussian"
    only_correct: Annotated[
        bool, Option("draw only the items that a model gets right", label=None)
    ] = False
    control: Annotated[bool, Option("leave out the curves of mismatched words")] = True
    keep_shared: Annotated[bool, Option("keep built-in rows that two languages share")] = False
    cache: Annotated[bool, Option("score everything again")] = True
    encoding: Annotated[
        str | None, Option("of the word list, such as cp932", "NAME", blank="Unicode")
    ] = None


def study_options() -> list[str]:
    """Those that are not the probe's."""
    return [name for name in options_of(StudySettings) if name not in options_of(Probe)]
