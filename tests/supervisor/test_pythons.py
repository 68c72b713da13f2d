"""The supervisor on the oldest and the newest Python, and in images that have none."""

import asyncio
import shutil
import subprocess
from pathlib import Path

import pytest

from muster.local.programs import fetch_packages
from muster.local.programs.packages import Package
from tests.supervisor.harness import UNTIL_TOLD
from tests.support.waiting import eventually

LIBFFI = Package(
    "linux-64/libffi-3.7.0-h81df57d_1.conda",
    68_004,
    "c8c7583ef063bc3c430f1d48298e5ad24f796a35c22ed5b14183325825a61106",
)
PYTHONS = {
    "3.8.20": Package(
        "linux-64/python-3.8.20-h4a871b0_2_cpython.conda",
        22_176_012,
        "8043dcdb29e1e026d0def1056620d81b24c04f71fd98cc45888c58373b479845",
    ),
    "3.15.1": Package(
        "linux-64/python-3.15.1-h6e52b48_100_cp315.conda",
        29_208_444,
        "4e6119d277912509cfb7d68788533ca6d53e30322ff0fdcf4d8bafd60b0d6f2d",
    ),
}


@pytest.mark.parametrize("version", PYTHONS)
def test_a_restart_on_the_oldest_and_the_newest_python(container, operator, version):
    programs = asyncio.run(fetch_packages(f"python-{version}", [PYTHONS[version], LIBFFI]))
    container.variables["PATH"] = f"{programs}:/usr/bin:/bin"
    container.start(f"(setsid sleep 1000 &); {UNTIL_TOLD}", scope="Replica")
    operator.until(0, "running")
    assert Path(f"/proc/{container.process.pid}/exe").resolve().parent == programs.resolve()

    container.until_printed("working")
    operator.tell("stop", 0)
    assert operator.until(0, "stopped").exit.message == "working \n"
    operator.tell("run", 1, {"127.0.0.3": "127.0.0.3"})
    container.exit(3)
    assert container.wait() == 3
    assert container.last_words[0].report.attempt == 1
    assert container.log == "working \nmuster: attempt 1 starts\nworking \n"


@pytest.mark.parametrize("version", PYTHONS)
def test_the_hook_in_the_oldest_and_the_newest_python(container, operator, version):
    programs = asyncio.run(fetch_packages(f"python-{version}", [PYTHONS[version], LIBFFI]))
    container.variables["PATH"] = f"{programs}:/usr/bin:/bin"
    program = "import os, threading\nthreading.Timer(1000, id).start()\n"
    program += "os.write(1, b'ready'); os.open('code', os.O_RDONLY)\n1 / 0"
    container.start(["python", "-c", program], grace_seconds=0).until_printed("ready")
    [stack] = operator.stacks()
    assert [(each.file, each.line) for each in stack.frames] == [("<string>", 3)]
    container.exit("go on")
    assert operator.until(0, "stopped").exit.code == 1


@pytest.mark.parametrize("version", PYTHONS)
def test_a_pattern_on_the_oldest_and_the_newest_python(container, operator, version):
    programs = asyncio.run(fetch_packages(f"python-{version}", [PYTHONS[version], LIBFFI]))
    container.variables["PATH"] = f"{programs}:/usr/bin:/bin"
    command = f"echo étape 7; read code <code; echo étape 8{'a' * 80}b"
    container.start(command, progress_pattern=r"étape (?P<step>\d)(a+)*$")
    eventually(lambda: any(each.report.progress for each in operator.requests))
    container.exit("go on")
    assert container.wait() == 0
    sample = container.last_words[0].report.progress
    assert (sample.step, sample.problem) == (7, "TooSlow")


def hide_usual_places(container):
    script = container.volume / "start.sh"
    text = script.read_text()
    script.write_text(text.replace(" /usr/", " /absent/").replace(" /opt/", " /absent/"))
    container.variables["PATH"] = str(container.folder)


@pytest.mark.parametrize("python", [None, shutil.which("false")], ids=["none", "one that fails"])
def test_without_python_it_says_so_and_does_not_run_the_command(container, python):
    hide_usual_places(container)
    if python:
        (container.folder / "python3").symlink_to(python)
    assert container.start("echo ran").wait() != 0
    assert container.last_words[0].unsupported == "its image has no Python 3.8 or later"
    assert "ran" not in container.log.split()


def test_it_finds_the_python_that_the_command_names(container):
    python = subprocess.check_output(["which", "python3"], env=container.variables, text=True)
    hide_usual_places(container)
    assert container.start([python.strip(), "-c", "print('ran')"]).wait() == 0
    assert container.log == "ran\n"


def test_a_python_that_lacks_a_module_counts_as_none(container):
    source = container.volume / "protocol.py"
    source.write_text(source.read_text().replace("import json", "import absent"))
    assert container.start("echo ran").wait() != 0
    assert "No module named 'absent'" in container.last_words[0].unsupported
    assert "ran" not in container.log.split()
