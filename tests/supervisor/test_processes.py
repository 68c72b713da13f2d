"""No process of an attempt outlives it, and no other process is touched."""

import fcntl
import subprocess
from pathlib import Path

import pytest

from tests.supervisor.harness import AS_PROCESS_1, UNTIL_TOLD
from tests.support.waiting import eventually

# Each holds a lock on a file until it dies.
DAEMONS = """
exec 7>lock; flock -n 7 || echo overlap
(setsid sh -c 'trap "" TERM; sh -c "sleep 1000 & echo daemon; wait" & wait' &)
exec 7>&-
"""


def is_locked(file):
    with file.open() as opened:
        try:
            fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def children(pid):
    found = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True, text=True)
    return found.stdout.split()


def test_detached_grandchildren_die_with_their_attempt(any_container, operator):
    container, lock = any_container, any_container.folder / "lock"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        container.start(DAEMONS + UNTIL_TOLD, grace_seconds=0.1).until_printed("daemon")
        assert is_locked(lock)
        container.exit(1)
        operator.until(0, "stopped")
        assert not is_locked(lock)

        operator.tell("run", 1)
        eventually(lambda: container.log.count("daemon") == 2)
        operator.tell("stop", 1)
        operator.until(1, "stopped")
        assert not is_locked(lock)
        assert "overlap" not in container.log
        assert bystander.poll() is None


def test_a_program_under_a_shell_gets_sigterm_and_time_to_save(any_container, operator):
    program = 'trap "read go <code; echo saved; exit" TERM; echo working; sleep 1000 & wait'
    any_container.start(f"sh -c '{program}'; echo never").until_printed("working")
    operator.send("stop", 0)
    any_container.exit("go")
    operator.until(0, "stopped")
    assert any_container.log == "working\nsaved\n"


def test_an_exit_order_does_not_cut_that_time_short(container, operator):
    program = 'trap "read go <code; echo saved; exit" TERM; echo working; sleep 1000 & wait'
    container.start(f"sh -c '{program}'; echo never").until_printed("working")
    operator.tell("stop", 0)
    operator.tell("exit", 0)
    container.exit("go")
    assert (container.wait(), container.log) == (143, "working\nsaved\n")


def test_as_process_1_it_also_kills_what_was_started_from_outside(any_container, operator):
    container, lock = any_container, any_container.folder / "lock"
    container.start().until_printed("working")
    enter = []
    if container.prefix:
        [first] = children(container.process.pid)
        enter = ["nsenter", "--target", first, "--user", "--pid", "--preserve-credentials"]
    visit = [*enter, "flock", lock, "sh", "-c", "echo in; cat"]
    with subprocess.Popen(visit, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as visitor:
        visitor.stdout.readline()
        operator.tell("stop", 0)
        operator.until(0, "stopped")
        assert is_locked(lock) == (container.prefix != AS_PROCESS_1)


def test_what_enters_a_stopped_container_dies_before_the_next_attempt(any_container, operator):
    container, lock = any_container, any_container.folder / "lock"
    if container.prefix != AS_PROCESS_1:
        pytest.skip("only process 1 answers for what is started from outside")
    container.start().until_printed("working")
    operator.tell("stop", 0)
    operator.until(0, "stopped")
    [first] = children(container.process.pid)
    enter = ["nsenter", "--target", first, "--user", "--pid", "--preserve-credentials"]
    visit = [*enter, "flock", lock, "sh", "-c", "echo in; cat"]
    with subprocess.Popen(visit, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as visitor:
        visitor.stdout.readline()
        operator.tell("run", 1)
        operator.until(1, "running")
        assert not is_locked(lock)


def test_orphans_are_reaped(container):
    container.start(f"(sh -c 'echo $$ >orphan; echo gone' &); {UNTIL_TOLD}").until_printed("gone")
    orphan = Path("/proc", (container.folder / "orphan").read_text().strip())
    eventually(lambda: not orphan.exists())
    assert container.process.poll() is None


def test_a_command_that_signals_its_group_does_not_reach_the_supervisor(container, operator):
    container.start("kill -TERM 0")
    end = operator.until(0, "stopped").exit
    assert (end.code, end.ordered) == (143, False)


def test_what_a_successful_command_leaves_behind_does_not_hold_the_container(container):
    container.start(f"{DAEMONS} yes & {UNTIL_TOLD}").until_printed("daemon")
    container.exit(0)
    assert container.wait() == 0
    assert not is_locked(container.folder / "lock")
