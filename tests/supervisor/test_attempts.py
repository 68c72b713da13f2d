"""What the supervisor makes of exits, orders and signals."""

import signal
import sys
import time

import pytest

from muster.api.supervision import Report, attempt_marker
from tests.supervisor.harness import UNTIL_TOLD, token_of
from tests.support.waiting import eventually

SAVES_AND_LEAVES = 'trap "echo saved; exit 0" TERM; echo working; sleep 1000 & wait'


def test_it_runs_the_command_at_once_and_exit_0_ends_the_container(container, operator):
    before = time.time()
    container.start(attempt=4)
    assert before <= operator.until(4, "running").started_at <= time.time()

    container.exit(0)
    assert (container.wait(), container.log) == (0, "working 4\n")
    farewell, rest = container.last_words
    assert (farewell.report.exit.code, farewell.report.exit.signalled, rest) == (0, False, "")


def test_a_failure_is_reported_and_the_next_attempt_runs_when_ordered(container, operator):
    container.start(f"printf 'half a line '; ({UNTIL_TOLD}); c=$?; printf oops; exit $c")
    container.exit(3)
    end = operator.until(0, "stopped").exit
    assert (end.code, end.reason, end.ordered) == (3, "Error", False)
    assert end.message == "half a line working 0\noops"

    operator.tell("stop", 0)
    operator.tell("run", 1)
    container.exit(4)
    assert operator.until(1, "stopped").exit.message == "half a line working 1\noops"
    assert container.log.split("\n")[1:3] == ["oops", attempt_marker(1).decode().strip()]

    operator.tell("run", 2)
    container.exit(0)
    assert container.wait() == 0
    report = container.last_words[0].report
    assert (report.attempt, report.exit.code, report.exit.reason) == (2, 0, "Completed")


def test_an_ordered_exit_is_never_a_success(container, operator):
    container.start(SAVES_AND_LEAVES).until_printed("working")
    operator.tell("stop", 0)
    end = operator.until(0, "stopped").exit
    assert (end.code, end.ordered, container.log) == (0, True, "working\nsaved\n")

    operator.send("exit", 0)
    assert container.wait() == 143
    assert container.last_words[0].report.exit.ordered


def test_a_command_that_ignores_sigterm_is_killed_after_the_grace_period(container, operator):
    container.start(f"trap '' TERM; {UNTIL_TOLD}", grace_seconds=0.2).until_printed("working")
    ordered_at = time.time()
    operator.tell("stop", 0)
    end = operator.until(0, "stopped").exit
    assert (end.code, end.reason, end.ordered) == (137, "Error", True)
    assert end.time >= ordered_at + 0.2


def test_late_and_repeated_orders_start_and_stop_nothing(container, operator):
    container.start(attempt=2).until_printed("working")
    for verb, attempt in ("stop", 1), ("run", 2), ("run", 1), ("reboot", 2):
        operator.tell(verb, attempt)
    assert {each.report.state for each in operator.requests} == {"running"}

    operator.tell("stop", 3)
    assert operator.until(3, "stopped") == Report(3, "stopped")
    for attempt in 2, 3, 4:
        operator.tell("run", attempt)
    container.until_printed("working 4")
    assert container.log == "working 2\nmuster: attempt 4 starts\nworking 4\n"


def test_an_exit_order_leaves_a_running_command_alone(container, operator):
    container.start()
    operator.tell("exit", 0)
    container.exit(5)
    assert container.wait() == 5


def test_without_an_answer_it_exits_with_the_commands_code_and_true_time(container, operator):
    operator.close()
    container.start("seq 5000; exit 9", patience_seconds=0.3)
    assert container.wait() == 9
    farewell, message = container.last_words
    assert farewell.report.exit.time <= time.time() - 0.3
    assert message.split() == [str(n) for n in range(4921, 5001)]


def test_after_a_stop_order_it_waits_without_limit(container, operator):
    container.start(patience_seconds=0).until_printed("working")
    operator.tell("stop", 0)
    operator.until(0, "stopped")
    operator.tell("run", 1)
    container.until_printed("working 1")


def test_outside_group_scope_a_failure_ends_the_container(container):
    container.start("echo mine >message; exit 6", scope="Replica", patience_seconds=1000)
    assert (container.wait(), container.last_words) == (6, (None, "mine\n"))


def test_a_termination_message_belongs_to_its_attempt_and_is_cut_to_fit(container, operator):
    container.start(
        '[ "$MUSTER_ATTEMPT" = 1 ] || yes é | head -n 9000 >message; echo log; exit 1',
        termination_policy="File",
    )
    assert operator.until(0, "stopped").exit.message.count("é") == 4096 // 3
    operator.tell("run", 1)
    assert operator.until(1, "stopped").exit.message == ""
    operator.tell("run", 2)
    operator.until(2, "stopped")

    operator.send("exit", 2)
    assert container.wait() == 1
    assert set(container.last_words[1]) == {"é", "\n"}
    assert 2000 < (container.folder / "message").stat().st_size < 2560


@pytest.mark.parametrize(("command", "code"), [(SAVES_AND_LEAVES, 0), (UNTIL_TOLD, 143)])
def test_the_pods_own_sigterm_is_passed_on(container, operator, command, code):
    container.start(command).until_printed("working")
    operator.until(0, "running")
    container.process.terminate()
    assert container.wait() == code
    farewell, rest = container.last_words
    assert (farewell is None or farewell.report.exit.signalled, rest) == (True, "")
    assert "stopped" not in {each.report.state for each in operator.requests}


def test_sigterm_while_it_waits_ends_it_as_the_command_did(container, operator):
    container.start("exit 7")
    operator.until(0, "stopped")
    container.process.terminate()
    assert container.wait() == 7
    assert container.last_words[0].report.exit.code == 7


def test_other_signals_are_passed_on(container):
    container.start('trap "exit 0" USR1; echo working; sleep 1000 & wait').until_printed("working")
    container.process.send_signal(signal.SIGUSR1)
    assert container.wait() == 0


@pytest.mark.parametrize("scope", ["Group", "Replica"])
def test_a_command_that_cannot_start_is_a_start_error(container, operator, scope):
    container.start(["absent"], scope=scope)
    if scope == "Group":
        assert operator.until(0, "stopped").exit.reason == "StartError"
        operator.send("exit", 0)
    assert container.wait() == 128
    farewell, message = container.last_words
    assert farewell.report.exit.reason == "StartError"
    assert message == 'exec: "absent": executable file not found in $PATH'


def test_it_waits_for_peers_and_the_latest_order_wins(container, operator):
    container.start("echo $MUSTER_ATTEMPT; exit 1", patience_seconds=1000)
    operator.until(0, "stopped")
    # A name that is an address resolves to itself, with no name server.
    operator.tell("run", 1, {"127.0.0.2": "127.0.0.3"})
    assert operator.report.attempt == 0
    operator.tell("stop", 1)
    assert operator.until(1, "stopped").started_at is None

    operator.tell("run", 2, {"127.0.0.3": "127.0.0.3"})
    operator.until(2, "stopped")
    assert container.log == "0\nmuster: attempt 2 starts\n2\n"


def test_it_does_not_wait_for_peers_for_ever(container, operator):
    container.start(patience_seconds=0.1).until_printed("working")
    operator.tell("stop", 0)
    operator.send("run", 1, {"127.0.0.2": "127.0.0.3"})
    container.until_printed("working 1")


def test_a_container_that_the_kubelet_restarts_remembers_how_far_it_got(container, operator):
    def start():
        operator.order = None
        operator.requests.clear()
        container.start(scope="Replica")

    start()
    operator.tell("stop", 0)
    operator.until(0, "stopped")
    container.close()

    start()
    assert operator.until(0, "stopped").exit.ordered
    assert container.log == ""
    operator.tell("run", 1)
    container.exit(1)
    assert container.wait() == 1

    start()
    operator.until(1, "running")
    container.until_printed("muster: attempt 1 starts\nworking \n")
    container.close()

    (container.volume / "token").write_text(token_of("another-pod"))
    start()
    operator.until(0, "running")


def test_a_fault_of_its_own_does_not_lose_the_commands_result(container, operator):
    rules = container.volume / "attempts.py"
    rules.write_text(rules.read_text() + "\nAttempts._accept = lambda *_: 1 / 0\n")
    container.start(f"({UNTIL_TOLD}); c=$?; echo done; exit $c")
    operator.send("stop", 0)
    container.until_printed("ZeroDivisionError")
    container.exit(11)
    assert container.wait() == 11
    assert container.log.endswith("done\n")


def test_its_files_may_be_replaced_while_it_runs(container, operator):
    container.start().until_printed("working")
    for file in container.volume.glob("*.py"):
        file.write_text("raise SystemExit(99)")
    operator.tell("stop", 0)
    operator.tell("run", 1, {"127.0.0.3": "127.0.0.3"})
    eventually(lambda: "working 1" in container.log)
    container.exit(0)
    assert container.wait() == 0


def test_a_message_that_looks_like_the_supervisors_own_stays_text(container):
    text = 'muster-supervisor: {"unsupported": "the last words of another pod"}'
    container.start(f"echo '{text}' >message; exit 6", scope="Replica")
    assert container.wait() == 6
    farewell, message = container.last_words
    assert farewell
    assert (farewell.unsupported, farewell.report.exit.code, message) == ("", 6, f"{text}\n")


def test_an_exit_on_the_pods_own_sigterm_is_not_reported(container, operator):
    program = 'trap "echo saving; read go <code; exit" TERM; echo working; sleep 1000 & wait'
    container.start(f"sh -c '{program}'; echo never").until_printed("working")
    operator.until(0, "running")
    container.process.terminate()
    container.until_printed("saving")
    operator.tell("run", 0)
    container.exit("go")
    assert container.wait() == 143
    assert operator.report.exit is None


def test_a_command_that_is_stopping_gets_no_second_signal(container, operator):
    script = """
import signal, sys
signal.signal(signal.SIGTERM, lambda *_: print("stopping", flush=True))
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(print("saved")))
print("working", flush=True)
while True: signal.pause()
"""
    container.start([sys.executable, "-c", script]).until_printed("working")
    operator.send("stop", 0)
    container.until_printed("stopping")

    container.process.terminate()
    operator.tell("exit", 0)  # By now it has seen the signal.
    container.process.send_signal(signal.SIGUSR1)
    assert container.wait() == 143
    assert container.log == "working\nstopping\nsaved\n"


def test_an_unfinished_last_line_is_ended_before_the_failure_is_reported(container, operator):
    container.start("printf 'no newline'; exit 1")
    operator.until(0, "stopped")
    assert container.log == "no newline\n"
