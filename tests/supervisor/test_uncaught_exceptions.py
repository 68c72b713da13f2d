"""A process whose main thread has died, and one whose SIGTERM is swallowed by JAX.

These programs only imitate JAX. tests/examples/test_hangs.py has the real one.
"""

import signal

from tests.support.waiting import eventually

WAITS_IN_JAX = """
import atexit, sys
sys.path.insert(0, ".")
from jax._src import distributed
atexit.register(distributed.shutdown)
"""
UPLOADS = """
import sys, threading
threading.Thread(target=lambda: print(open(sys.argv[1]).read().strip(), flush=True)).start()
"""


def lay_out(container, **programs):
    (container.folder / "jax/_src").mkdir(parents=True)
    (container.folder / "jax/__init__.py").touch()
    waits = "import time\ndef shutdown(): time.sleep(1000)"
    (container.folder / "jax/_src/distributed.py").write_text(waits)
    for name, text in programs.items():
        (container.folder / f"{name}.py").write_text(text)
    source = container.volume / "uncaught_exceptions.py"
    quicker = source.read_text().replace("_PEERS = 2", "_PEERS = 0.1").replace("= 0.5", "= 0.05")
    source.write_text(quicker)


def test_only_a_failed_process_that_waits_for_its_peers_is_ended_early(container, operator):
    own_hook = "sys.excepthook = lambda *_: print('its own hook', flush=True)\n"
    lay_out(
        container,
        uploads=UPLOADS + "raise OSError",
        caught=WAITS_IN_JAX + "import code; code.InteractiveInterpreter().runsource('1 / 0')",
        waits=WAITS_IN_JAX + own_hook + "raise ValueError",
    )
    container.start(
        "python uploads.py code & python caught.py & caught=$!; "
        "until [ -e go ]; do sleep 0.05; done; "
        'python waits.py; echo "exit $?"; kill -0 $caught && echo "the other lives"; wait'
    )
    container.until_printed("OSError")
    container.until_printed("ZeroDivisionError")
    (container.folder / "go").touch()
    container.until_printed("the other lives")
    *_, hook, notice, code, _ = container.log.splitlines()
    assert (hook, code) == ("its own hook", "exit 1")
    assert notice.endswith("has failed, and is only waiting for its peers, so it is ended")
    container.exit("uploaded")
    container.until_printed("uploaded")


def test_a_rank_gets_the_grace_period_to_clean_up_and_a_helper_is_left_alone(container, operator):
    rank = """
import subprocess, sys, threading, time
helper = subprocess.Popen([sys.executable, "helper.py", "code"], stderr=subprocess.PIPE)
helper.stderr.readline()
def clean_up():
    helper.wait()
    print("the helper was ended", flush=True)
threading.Thread(target=clean_up).start()
time.sleep(0.3)
raise ValueError
"""
    lay_out(container, rank=rank, helper=UPLOADS + "raise OSError")
    container.start(["python", "rank.py"], grace_seconds=0.2)
    end = operator.until(0, "stopped").exit
    assert (end.code, end.ordered) == (1, False)
    assert container.log.count("has not exited within 0.2 s") == 1
    assert "the helper was ended" not in container.log


def test_a_swallowed_sigterm_is_followed_by_sigkill_only_after_a_failure(container, operator):
    program = """
import mmap, os, signal
library = open("jaxlib/library.so", "rb")
mapped = mmap.mmap(library.fileno(), 0, prot=mmap.PROT_READ)
signal.signal(signal.SIGTERM, lambda *_: os.write(2, b"preemption_notifier.cc:90] SIGTERM caught"))
print("ready", os.environ["MUSTER_ATTEMPT"], flush=True)
exit(int(open("code").read()))
"""
    (container.folder / "jaxlib").mkdir()
    (container.folder / "jaxlib/library.so").write_text("code")
    container.start(["python", "-c", program]).until_printed("ready 0")
    operator.tell("stop", 0)
    container.until_printed("SIGTERM caught")
    container.exit(0)
    assert operator.until(0, "stopped").exit.code == 0

    operator.tell("run", 1)
    eventually(lambda: "ready 1" in container.log)
    operator.tell("stop", 1, after_failure=True)
    assert operator.until(1, "stopped").exit.code == 128 + signal.SIGKILL
