"""Sets the probe: the sublayers, the lens and the interventions. It also has a lens trained."""

import asyncio

from thinkin.core.engine.messages import FitTask, Note, Prepared, PrepareTask, Priority, Reply
from thinkin.core.lenses.tuned.record import read_training_text
from thinkin.core.plugins import INTERVENTIONS
from thinkin.core.probes.probe import Probe
from thinkin.tui.dialogs.choice import Choice
from thinkin.tui.dialogs.form import Field, Form, option_fields, option_values
from thinkin.tui.dialogs.saving import ENCODING, typed_path
from thinkin.tui.dialogs.study_setup import probe_values
from thinkin.tui.state.context import Context
from thinkin.tui.state.trackers import AnswerTracker


class Probing:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.job = AnswerTracker(context, self._on_answer)
        self._last_values: dict[str, dict[str, str]] = {}

    def action_sublayers(self) -> None:
        self.context.update_probe(sublayers=not self.context.workspace.probe.sublayers)

    async def action_tuned_lens(self) -> None:
        self.context.require_live()
        current = probe_values(self.context.workspace.probe)["Lens"]
        form = Form(
            "Lens",
            [Field("Lens", current, "a folder, a Hub id or a lens's name")],
            lambda values: self.context.update_probe(lens=values["Lens"].strip()),
            "Leave it empty for the logit lens. A lens that is trained toward the model's output "
            "can hide a latent language.",
        )
        await self.context.ask(form)

    async def action_fit(self) -> None:
        def accept(values: dict[str, str]) -> None:
            path, folder = typed_path(values["Text file"]), typed_path(values["Save in"])
            text = read_training_text(path, values["Encoding"].strip() or None, folder)
            self.context.files_read.append(path)
            task = FitTask(text, values["Save in"].strip())
            self.job.start(self.context.workspace.model, task, Priority.BACKGROUND)

        self.context.require_live()
        fields = [Field("Text file"), Field("Save in", "tuned-lens"), ENCODING]
        about = "It trains in the background. If it is stopped, the same answers resume it."
        await self.context.ask(Form("Train a tuned lens", fields, accept, about))

    async def action_shift(self) -> None:
        self.context.require_live()
        if self.context.workspace.probe.interventions:
            self.context.update_probe(interventions=())
        elif len(kinds := INTERVENTIONS.names()) == 1:
            await self._ask_for(kinds[0])
        else:
            choice = Choice("Intervene", {kind: kind for kind in kinds}, kinds[0])
            await self.context.ask(choice, self._ask_for)

    async def _ask_for(self, kind: str | None) -> None:
        if kind is None:
            return
        struct = INTERVENTIONS[kind]

        async def accept(values: dict[str, str]) -> None:
            probe = Probe(interventions=(struct(**option_values(struct, values)),))
            if not self.context.engine.is_remote:  # its files are the engine's
                await asyncio.to_thread(probe.check)
            self._last_values[kind] = values
            self.job.start(self.context.workspace.model, PrepareTask(probe))
            self.context.app.redraw()

        if fields := option_fields(struct, self._last_values.get(kind, {})):
            about = (struct.__doc__ or "").partition("\n")[0]
            await self.context.ask(Form(kind.capitalize(), fields, accept, about))
        else:
            await accept({})

    def _on_answer(self, reply: Reply) -> None:
        if isinstance(reply, Note):
            self.context.app.notify(reply.text, markup=False, timeout=30)
        elif isinstance(reply, Prepared) and self.job.spec == self.context.workspace.model:
            self.context.update_probe(interventions=reply.probe.interventions)
            for intervention in reply.probe.interventions:
                self.context.say(" ".join((f"{intervention}.", *intervention.remarks())))
