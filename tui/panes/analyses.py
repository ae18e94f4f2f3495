"""The Lens tab's ways past the paper: generation, sublayers, tuned lenses and shifts."""

from collections.abc import Sequence

from thinkin.core.engine.messages import DirectionTask, FitTask, Note, Priority, Reply
from thinkin.core.interventions.shift import Direction, default_layer
from thinkin.core.lenses.tuned.record import read_training_text
from thinkin.data.errors import InputError
from thinkin.tui.dialogs.form import Field, Form, number
from thinkin.tui.dialogs.saving import ENCODING, typed_path
from thinkin.tui.panes.heatmaps import HeatmapsPane
from thinkin.tui.state.context import Context
from thinkin.tui.state.trackers import AnswerTracker, JobTracker


class AnalysesPane(HeatmapsPane):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._wanted_tokens: float = 0
        """Tokens still to generate, for `_generating_for`."""
        self._generating_for: object = None
        self._side_job = AnswerTracker(context, self._on_side_job, self._on_answer)
        self._direction: tuple[object, Direction] | None = None

    def jobs(self) -> Sequence[JobTracker]:
        return [*self.trackers(), self._side_job]

    def sync(self) -> None:
        super().sync()
        if self._wanted_tokens:
            self._generate()

    def cancel(self) -> None:
        self._wanted_tokens = 0
        self._side_job.stop()
        super().cancel()

    def go_back(self) -> bool:
        generating, self._wanted_tokens = bool(self._wanted_tokens), 0
        return generating

    def _require_own_model(self) -> None:
        self.require_live()
        if self.tracker.spec != self.context.workspace.model:
            raise InputError(f"Press {self.key('other_heatmap')}: only the first model continues.")

    def _ask_for_tokens(self, count: float) -> None:
        self._require_own_model()
        now = self.context.workspace
        self._wanted_tokens, self._generating_for = count, (now.model, now.prompt, now.chat)
        self.sync()

    def _generate(self) -> None:
        now, tracker = self.context.workspace, self.tracker
        if tracker.failure or self._generating_for != (now.model, now.prompt, now.chat):
            self._wanted_tokens = 0
        elif tracker.current and tracker.partial and tracker.partial.ready[-1]:
            loaded, grid = self.context.loaded.get(now.model), tracker.partial.grid
            token = int(grid.top_ids[-1, -1, 0])
            ends = loaded is not None and (
                token in loaded.end_tokens or len(grid.tokens) + 1 >= loaded.longest_prompt
            )
            self._wanted_tokens = 0 if ends else self._wanted_tokens - 1
            self.context.update(continuation=(*now.continuation, token), column=None)

    def action_generate(self) -> None:
        streaming = self._wanted_tokens == float("inf")
        self._ask_for_tokens(0 if streaming else self._wanted_tokens + 1)

    def action_stream(self) -> None:
        self._ask_for_tokens(0 if self._wanted_tokens else float("inf"))

    def action_take(self) -> None:
        self._require_own_model()
        cell = self.inspection
        kept = cell.position + 1 - (len(cell.grid.tokens) - cell.grid.generated)
        if not self.tracker.current:
            raise InputError("That cell is not computed yet.")
        if kept < 0:
            raise InputError("A continuation starts at the prompt's end. Move there, or edit it.")
        self._wanted_tokens = self.selected = 0
        continuation = (*self.context.workspace.continuation[:kept], cell.token)
        self.context.update(continuation=continuation, column=None)

    def action_undo(self) -> None:
        self._wanted_tokens = 0
        self.context.update(continuation=self.context.workspace.continuation[:-1])

    def action_sublayers(self) -> None:
        self.require_live()
        self.context.update(sublayers=not self.context.workspace.sublayers)

    async def action_tuned_lens(self) -> None:
        self.require_live()
        field = Field("Lens", self.context.workspace.tuned_lens or "", "a folder or a Hub id")
        form = Form(
            "Tuned lens",
            [field],
            lambda values: self.context.update(tuned_lens=values["Lens"].strip() or None),
            "Leave it empty for the logit lens. A tuned lens is trained toward the model's "
            "output, so it can hide a latent language.",
        )
        await self.app.push_screen(form)

    async def action_fit(self) -> None:
        def accept(values: dict[str, str]) -> None:
            path = typed_path(values["Text file"])
            text = read_training_text(path, values["Encoding"].strip() or None)
            self.context.files_read.append(path)
            typed_path(values["Save in"])
            task = FitTask(text, values["Save in"].strip())
            self._side_job.start(self.context.workspace.model, task, Priority.BACKGROUND)

        self.require_live()
        fields = [Field("Text file"), Field("Save in", "tuned-lens"), ENCODING]
        about = "It trains in the background. If it is stopped, the same answers resume it."
        await self.app.push_screen(Form("Train a tuned lens", fields, accept, about))

    async def action_shift(self) -> None:
        def accept(values: dict[str, str]) -> None:
            task = DirectionTask(values["From"].strip(), values["To"].strip())
            model = self.context.workspace.model
            known = self._direction
            if known and (known[0], known[1].source, known[1].target) == (
                model,
                task.source,
                task.target,
            ):
                self.call_later(self._ask_for_shift, known[1])
            else:
                self._side_job.start(model, task)

        self.require_live()
        if self.context.workspace.shift:
            self.context.update(shift=None)
            return
        last = self._direction[1] if self._direction else None
        languages = ("en", "fr", "ja", "zh")
        fields = [
            Field("From", last.source if last else "ja", choices=languages),
            Field("To", last.target if last else "zh", choices=languages),
        ]
        about = "Measures the mean difference between the two over parallel prompts."
        await self.app.push_screen(Form("Language shift", fields, accept, about))

    def _ask_for_shift(self, direction: Direction) -> None:
        def accept(values: dict[str, str]) -> None:
            try:
                strength = float(values["Strength"])
            except ValueError as error:
                raise InputError("Strength must be a number, such as 1 or 0.5.") from error
            at = number(values, "Layer")
            shift = direction.shift(
                layer if at is None else at, strength, number(values, "Dimensions")
            )
            self.inspected = 1
            self.context.update(shift=shift)

        layer = default_layer(len(direction.vectors) - 1)
        shares = direction.concentration(layer)
        held = ", ".join(f"{k}: {shares[k - 1]:.0%}" for k in (1, 8, 32, 128) if k <= len(shares))
        about = (
            f"At layer {layer}, the largest k of {len(shares)} dimensions hold this much of the "
            f"difference. {held}."
        )
        fields = [
            Field("Layer", str(layer)),
            Field("Strength", "1"),
            Field("Dimensions", "", "all"),
        ]
        title = f"Shift {direction.source} → {direction.target}"
        self.app.push_screen(Form(title, fields, accept, about))

    def _on_answer(self, reply: Reply) -> None:
        if isinstance(reply, Note):
            self.notify(reply.text, markup=False, timeout=30)
        elif isinstance(reply, Direction) and self._side_job.spec == self.context.workspace.model:
            self._direction = self._side_job.spec, reply
            self._ask_for_shift(reply)

    def _on_side_job(self) -> None:
        if (failure := self._side_job.failure) and not self._side_job.busy:
            self.notify(failure.message, severity="error", markup=False)
        self.context.on_change()
