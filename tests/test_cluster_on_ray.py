"""Left alone, Ray contacts outside addresses. So each of these runs in a network of its own, with loopback only."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from servers import give_up, program

TESTS = Path(__file__).parent

#: Follows the manual's example, while the Ray that it started is still there.
WHAT_THE_NETWORK_SAW = """
from pathlib import Path
def table(name):
    return [line.split() for line in Path("/proc/net", name).read_text().splitlines()]
listening = {row[1].partition(":")[0] for name in ("tcp", "tcp6") for row in table(name) if row[3] == "0A"}
assert listening and listening <= {"0100007F", "0000000000000000FFFF00000100007F"}, listening
assert dict(zip(*table("snmp")[:2]))["OutNoRoutes"] == "0", "something tried to leave the machine"
"""


def run_isolated(*arguments, directory):
    if not find_spec("ray"):
        give_up("Ray is not installed")
    isolated = [program("unshare"), "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    isolated += ["--map-root-user"] * (os.getuid() != 0)
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        give_up("this user may not make a network namespace")
    # The shell stays, as the first process there, to collect those that are killed.
    script = '"$0" link set lo up && "$@"; exit $?'
    command = [*isolated, "sh", "-c", script, program("ip", "/usr/sbin"), sys.executable, *arguments]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    done = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=380
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]


@pytest.mark.timeout(400)
def test_on_several_raylets(tmp_path):
    arguments = [
        "-m",
        "pytest",
        "-xq",
        "--tb=short",
        "--show-capture=no",
        "--timeout=360",
        f"--basetemp={tmp_path}/inner",
        "on_ray.py",
    ]
    run_isolated(*arguments, directory=TESTS)


@pytest.mark.timeout(400)
def test_the_manuals_example_starts_a_ray_that_stays_on_loopback(tmp_path):
    page = (TESTS.parent / "docs/scaling.md").read_text()
    [example] = re.findall(r'^```python title="starts Ray"\n(.*?)^```$', page, re.DOTALL | re.MULTILINE)
    (tmp_path / "example.py").write_text(example + WHAT_THE_NETWORK_SAW)
    run_isolated("example.py", directory=tmp_path)
