"""Reading the stacks of a command's Python processes, which must notice nothing of it."""

import os
import signal
import subprocess
import sys

import pytest

from tests.supervisor.harness import AS_PROCESS_1
from tests.support.waiting import eventually

# It is a launcher because of where its file is. One rank is forked, and one is a new program.
LAUNCHER = """
import multiprocessing, os, subprocess, sys
sys.path.insert(0, ".")
import train
multiprocessing.get_context("fork").Process(target=train.forked).start()
subprocess.run([sys.executable, "train.py"], env=os.environ | {"RANK": "5"})
"""
TRAIN = """
import os, sys, threading, time
def load_batch(name):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    if os.fork() == 0:
        threading.Event().wait()
    os.write(1, f"{name} is ready\\n".encode()); time.sleep(1000)
def forked():
    load_batch("forked")
if __name__ == "__main__":
    load_batch("started")
"""


def write(container, path, text):
    (container.folder / path).parent.mkdir(parents=True, exist_ok=True)
    (container.folder / path).write_text(text)


def test_ranks_answer_and_their_launcher_and_helpers_are_left_out(any_container, operator):
    write(any_container, "torch/distributed/run.py", LAUNCHER)
    write(any_container, "train.py", TRAIN)
    any_container.start("python torch/distributed/run.py; true")
    any_container.until_printed("forked is ready")
    any_container.until_printed("started is ready")

    for _ in range(2):
        forked, started = sorted(operator.stacks(), key=lambda each: each.ranks)
        assert [(each.function, each.line) for each in started.frames] == [
            ("load_batch", 7),
            ("<module>", 11),
        ]
        assert (started.state, started.count, started.ranks) == ("Answered", 1, (5,))
        assert [each.function for each in forked.frames[:2]] == ["load_batch", "forked"]
    assert sorted(any_container.log.splitlines()) == ["forked is ready", "started is ready"]


def test_a_process_that_cannot_answer_is_a_finding_and_is_not_killed(container, operator):
    sleeps = 'print("ready", os.getpid(), flush=True); time.sleep(1000)'
    programs = [
        "",
        "signal.signal(signal.SIGRTMAX - 5, signal.SIG_DFL);",
        # These two have registered, but no longer have the handler or the file.
        f"os.execv(sys.executable, [sys.executable, '-Ic', 'import os, time; {sleeps}']);",
        "os.closerange(3, 100); file = open('data', 'w');",
        # Until its child has opened the named pipe, this one is in uninterruptible sleep.
        "print('ready', os.getpid(), flush=True); opening = os.POSIX_SPAWN_OPEN, 0, 'code', 0, 0; "
        "os.posix_spawn('/bin/true', ['true'], {}, file_actions=[opening]);",
    ]
    for number, first in enumerate(programs):
        write(container, f"{number}.py", f"import os, signal, sys, time; {first} {sleeps}")
    container.start("for n in 0 1 2 3 4; do python $n.py >$n.out & done; wait")
    outputs = [container.folder / f"{number}.out" for number in range(5)]
    eventually(lambda: all(each.exists() and "\n" in each.read_text() for each in outputs))
    pids = [int(each.read_text().split()[1]) for each in outputs]
    os.kill(pids[0], signal.SIGSTOP)
    eventually(lambda: (state_of(pids[0]), state_of(pids[4])) == ("T", "D"))

    assert sorted((each.state, each.count) for each in operator.stacks()) == [
        ("InKernel", 1),
        ("Silent", 1),
        ("Stopped", 1),
    ]
    assert [state_of(pid) for pid in pids] == ["T", "S", "S", "S", "D"]
    assert (container.folder / "data").read_text() == ""
    os.kill(pids[0], signal.SIGCONT)
    os.close(os.open(container.folder / "code", os.O_WRONLY))


def state_of(pid):
    with open(f"/proc/{pid}/stat") as file:  # noqa: PTH123
        return file.read().rpartition(")")[2].split()[0]


def test_deep_stacks_of_many_ranks_are_cut_to_fit_a_report(container, operator):
    name = "a_function_with_a_long_name" * 3
    program = f"""
import os, sys, time
def {name}(depth):
    if depth: {name}(depth - 1)
    print("ready", flush=True); time.sleep(1000)
{name}(int(sys.argv[1]))
"""
    write(container, f"{'folder' * 30}/deep.py", program)
    container.start("for n in 90 91 92; do python folder*/deep.py $n & done; wait")
    eventually(lambda: container.log.count("ready") == 3)
    stacks = operator.stacks()
    assert [(each.frames[0].line, 30 < len(each.frames) < 90) for each in stacks] == [(5, True)] * 3


def test_a_command_without_python_has_no_stacks(container, operator):
    container.start().until_printed("working")
    assert operator.stacks() == ()


def test_the_images_own_sitecustomize_runs_and_the_hook_leaves_no_trace(container):
    write(container, "site/sitecustomize.py", "IS_THE_IMAGES = True")
    container.variables["PYTHONPATH"] = str(container.folder / "site")
    program = """
import os, sitecustomize, sys
print(sitecustomize.IS_THE_IMAGES, len(os.listdir("/proc/self/task")), end=" ")
print(sys.excepthook is sys.__excepthook__, any(".muster" in each for each in sys.path))
"""
    assert container.start([sys.executable, "-c", program]).wait() == 0
    assert container.log == "True 1 True False\n"
    assert list(container.folder.glob(".muster*")) == []


def test_the_command_runs_without_the_hook_if_that_cannot_be_written(container):
    container.start('echo "[$PYTHONPATH]"', state_folder="/dev/null")
    assert (container.wait(), container.log) == (0, "[]\n")


def test_a_script_that_extends_an_empty_pythonpath_still_imports_from_its_folder(container):
    """Unsupervised, this gives `:/lib`, and Python takes the empty entry for the working folder."""
    write(container, "model.py", "")
    write(container, "scripts/train.py", "import model")
    container.start(
        "python scripts/train.py 2>/dev/null; echo $?; "
        "PYTHONPATH=$PYTHONPATH:/lib python scripts/train.py; echo $?"
    )
    assert (container.wait(), container.log) == (0, "1\n0\n")


def test_sandboxed_pythons_with_the_same_process_id_do_not_wait_for_each_other(container):
    if subprocess.run([*AS_PROCESS_1, "true"]).returncode:
        pytest.skip("this machine refuses user namespaces")
    sandboxed = f"{' '.join(AS_PROCESS_1)} python -c"
    container.start(
        f"""{sandboxed} 'print("first", flush=True); open("code").read()' |
        (read first; {sandboxed} 'print("second")'; ls .muster*/*/)"""
    )
    try:
        container.until_printed("second")
    finally:
        container.exit(0)
    container.wait()
    assert "1" not in container.log.splitlines()  # It could be taken for another process 1.
