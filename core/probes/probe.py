"""Where the residual stream is read, through which lens, and under which interventions."""

import shlex
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec.structs import force_setattr

from thinkin.core.hub.spec import short_name
from thinkin.core.probes.intervention import as_intervention
from thinkin.core.support.options import Option, given_options

LOGIT = "logit"


class Probe(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The default is the paper's: the logit lens after each block of the model as it is."""

    sublayers: Annotated[bool, Option("read after attention as well as after each block")] = False
    lens: Annotated[
        str,
        Option(
            "read through this lens: its folder, its Hub id or its name",
            "LENS",
            flags=("--lens", "--tuned-lens"),
        ),
    ] = LOGIT
    interventions: Annotated[
        tuple[Any, ...],
        Option(
            "change the residual stream, as in 'shift ja zh layer=12'; repeat it for several",
            "TEXT",
            flags=("--intervene",),
            repeats=True,
            label="Intervene",
            blank="none",
        ),
    ] = ()
    """In the order in which they act. Each becomes an `Intervention`, however it is given."""

    def __post_init__(self) -> None:
        given: Any = self.interventions or ()
        if isinstance(given, str):
            given = [text for text in given.split(";") if text.strip()]
        listed = given if isinstance(given, list | tuple) else [given]
        force_setattr(self, "interventions", tuple(map(as_intervention, listed)))
        force_setattr(self, "lens", str(self.lens or LOGIT))

    def check(self) -> None:
        """What needs no model. It reads any files that the interventions name."""
        for intervention in self.interventions:
            intervention.check()

    @property
    def inputs(self) -> list[str]:
        """Whatever in it may name a file, which no result may be saved over."""
        names = [self.lens]
        for intervention in self.interventions:
            with suppress(ValueError):  # a saved file can hold any text
                names += (part.partition("=")[2] for part in shlex.split(intervention.typed))
        return names

    @property
    def as_asked(self) -> tuple[object, ...]:
        """The same for a probe and for what any model makes of it."""
        return self.sublayers, short_name(self.lens), *(each.typed for each in self.interventions)


def probe_in(settings: object) -> Probe:
    """Of anything that has a probe's options among its attributes: a plan, or arguments."""
    return Probe(**given_options(Probe, settings))
