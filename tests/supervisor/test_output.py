"""The command's output reaches the log as it was written."""

import fcntl
import os
import random
import subprocess
import termios
from contextlib import suppress


def test_every_byte_arrives_in_order_on_its_own_stream(container):
    data = random.randbytes(8_000_000)
    (container.folder / "data").write_bytes(data)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    container.start("cat data & cat data data >/dev/stderr; wait", popen=streams)
    assert container.process.communicate() == (data, data + data)


def test_streams_that_are_one_stay_in_order(container):
    container.start("for n in $(seq 500); do echo $n; echo $n >&2; done").wait()
    assert container.log == "".join(f"{n}\n{n}\n" for n in range(1, 501))


def test_a_log_that_nobody_reads_does_not_change_the_result(container):
    container.start(
        "read go <code; seq 200000; exit 3", {"stdout": subprocess.PIPE}, scope="Replica"
    )
    container.process.stdout.close()
    container.exit("go")
    assert container.wait() == 3


def test_with_a_terminal_the_command_has_one_in_every_attempt(container, operator):
    outside, inside = os.openpty()
    termios.tcsetwinsize(inside, (33, 111))
    popen = dict.fromkeys(["stdin", "stdout", "stderr"], inside)
    popen["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    os.write(outside, b"first\nsecond\n")
    container.start('read word </dev/tty; echo "$word" "$(stty size <&2)"; exit 1', popen)
    os.close(inside)
    operator.until(0, "stopped")
    operator.tell("run", 1)
    operator.until(1, "stopped")
    container.close()

    shown = b""
    with os.fdopen(outside, "rb", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk
    assert shown.endswith(b"first 33 111\r\nmuster: attempt 1 starts\r\nsecond 33 111\r\n")
