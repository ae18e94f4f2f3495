"""Saves workspaces, and reads them back."""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from thinkin.core.probes.probe import LOGIT
from thinkin.core.probes.query import LensQuery
from thinkin.core.probes.words import as_words
from thinkin.core.support.files import write_atomically
from thinkin.data.folders import state_folder
from thinkin.tui.state.workspace import Workspace


class WorkspaceFiles:
    """Each running instance has a file of its own, so that none overwrites another's work."""

    def __init__(self) -> None:
        self._folder = state_folder() / "workspaces"
        self._own = self._folder / f"{os.getpid()}-{uuid.uuid4().hex[:8]}.json"
        self._superseded: list[Path] = []

    def read_all(self) -> tuple[list[Workspace], list[Path]]:
        """The earlier instances' workspaces, oldest first, and the damaged ones, set aside."""
        found, damaged = [], []
        for path in self._folder.glob("*.json"):
            with suppress(OSError):
                try:
                    workspace = _decode(path.read_bytes())
                    words = as_words(workspace.words)
                    LensQuery("", words, workspace.top_k).check()
                except (msgspec.DecodeError, ValueError, TypeError, RecursionError):
                    damaged.append(path.rename(path.with_suffix(".damaged")))
                    continue
                found.append((path.stat().st_mtime_ns, workspace))
                self._superseded.append(path)
        return [workspace for _, workspace in sorted(found, key=lambda pair: pair[0])], damaged

    def save(self, workspace: Workspace) -> None:
        # Trust is given for one run, and a shared home folder sees machines with other devices.
        portable = workspace.with_settings(trust_remote_code=False, device=None)
        write_atomically(self._own, msgspec.json.encode(portable))
        while self._superseded:
            with suppress(OSError):
                self._superseded.pop().unlink()


def _decode(content: bytes) -> Workspace:
    saved = msgspec.json.decode(content, type=dict[str, Any])
    if "probe" not in saved:  # before 0.4
        saved["probe"] = {
            "sublayers": saved.get("sublayers", False),
            "lens": saved.get("tuned_lens") or LOGIT,
            "interventions": [{"kind": "shift"} | saved["shift"]] if saved.get("shift") else [],
        }
    workspace = msgspec.convert(saved, Workspace)
    if "Cache" not in workspace.study and workspace.study.get("Track") == "en,ja":
        workspace.study["Track"] = ""  # it was the default before 0.3
    return workspace
