import importlib
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

from headrace.processors import PutFile

ROOT = Path(__file__).parents[1]


def test_the_stubs_and_the_reference_follow_the_declarations():
    for path, text in runpy.run_path(str(ROOT / "tools/reference.py"))["generated"]().items():
        assert path.read_text() == text, f"{path.name} is out of date: run make reference"


def test_a_built_in_processor_shows_its_signature_and_its_documentation():
    assert str(inspect.signature(PutFile)).startswith("(directory, *, conflict_resolution_strategy='fail', ")
    assert "create_missing_directories: Whether to make the directory" in PutFile.__doc__


def test_the_stub_of_the_extension_matches_it(tmp_path):
    (tmp_path / "allowed").write_text("headrace._core.__all__")  # Each name in it is checked by itself.
    command = [sys.executable, "-m", "mypy.stubtest", "headrace._core", "--concise", "--allowlist=allowed"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_public_signature_can_be_inspected():
    modules = [
        importlib.import_module(f"headrace{name}") for name in ("", ".cluster", ".records", ".testing")
    ]
    public = [getattr(module, name) for module in modules for name in dir(module) if name[0] != "_"]
    methods = [one for kind in public if inspect.isclass(kind) for one in vars(kind).values()]
    functions = [one for one in public + methods if inspect.isfunction(one)]
    assert len([inspect.signature(one) for one in functions if not re.match("_[a-z]", one.__name__)]) > 100


def test_the_chart_follows_the_figures():
    drawn = runpy.run_path(str(ROOT / "tools/chart.py"))["draw"]((ROOT / "docs/performance.md").read_text())
    assert (ROOT / "docs/images/speed.svg").read_text() == drawn, "run tools/chart.py"
