"""What the import contracts cannot see."""

import ast
import graphlib
import subprocess
import sys
from typing import get_args

import grimp
import pytest

from tests.helpers.models import ROOT
from thinkin.tui.cli import COMMANDS
from thinkin.tui.state.workspace import Tab


def test_core_has_no_circle_even_among_the_imports_that_are_only_for_types():
    graph = grimp.build_graph("thinkin.core", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "thinkin.core.readout.probed" in imports["thinkin.core.study.run"]
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_no_test_imports_another_and_each_asserts_something():
    modules = {path: ast.parse(path.read_bytes()) for path in (ROOT / "tests").rglob("*.py")}
    nodes = [node for module in modules.values() for node in ast.walk(module)]
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    tests = [node for node in nodes if str(getattr(node, "name", "")).startswith("test_")]
    assert len(imports) > 500 and len(tests) > 300
    assert [line for line in imports if ".test_" in line or " test_" in line] == []
    checks = "assert", "raises", ".until(", ".see(", ".wait_for("
    assert [t.name for t in tests if not any(c in ast.unparse(t.body) for c in checks)] == []


def test_the_tests_folders_are_the_sources():
    packages = (
        p.parent for top in ("core", "data", "tui") for p in (ROOT / "tests" / top).rglob("*.py")
    )
    mirrored = {ROOT / package.relative_to(ROOT / "tests") for package in packages}
    assert len(mirrored) > 15 and [folder for folder in mirrored if not folder.is_dir()] == []


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        # Textual must not be imported before `launch` has set it up.
        (["tui.commands.view", "tui.commands.explore"], "textual"),
        ([f"tui.commands.{name}" for name in COMMANDS], "torch"),
        ([f"tui.panes.{tab}" for tab in get_args(Tab)], "torch"),
        (["core.interventions.shift_trial", "core.readout.lens"], "torch"),
        (["tui.commands.arguments", "core.study.settings"], "numpy"),
    ],
)
def test_what_must_start_quickly_leaves_the_slow_libraries_alone(modules, absent):
    code = "".join(f"import thinkin.{name}; " for name in modules)
    code += f"import sys; sys.exit({absent!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code], check=False).returncode == 0
