"""The ways in which a rank fails, whatever its framework. The first argument chooses one."""

import atexit
import ctypes
import logging
import os
import signal
import sys
import threading
import time

FAULT, CULPRIT = sys.argv[1], int(os.environ["CULPRIT"])
FAILING_STEP = 3


def raises():
    raise ValueError("label 11 is not among the 10 classes")


def asserts():
    width = 7
    assert width % 4 == 0, f"{width} columns do not divide among 4 heads"


def chains():
    try:
        {}["vocabulary"]
    except KeyError as error:
        raise RuntimeError("the checkpoint is incomplete\nTry an earlier one.") from error


def segfaults():
    ctypes.string_at(0)


def is_killed():
    os.kill(os.getpid(), signal.SIGKILL)


def gives_up():
    sys.exit("the shard has no rows")


def exits():
    sys.exit(3)


def download():
    raise ConnectionResetError(104, "Connection reset by peer")


def alike():
    return {"rate": 0.1}["momentum"]


def lingers():
    """A thread that still has to upload something keeps the process alive after its error."""
    threading.Thread(target=time.sleep, args=(4,)).start()
    atexit.register(print, "uploads finished")
    raises()


def log_an_old_error():
    try:
        os.stat("/no/such/cache")  # noqa: PTH116
    except OSError:
        logging.exception("starting without a cache")
    time.sleep(1.5)


def at_step(step, rank):
    """Call this before each step's collective operation."""
    fault = FAULT.removeprefix("logs_then_")
    if step == 0 and fault != FAULT:
        log_an_old_error()
    print(f"rank {rank} begins step {step}", flush=True)
    if step == FAILING_STEP and (rank == CULPRIT or fault == "alike") and fault in globals():
        globals()[fault]()
