"""Holds a rank ten steps past its next checkpoint, until a story has dealt the next fault.

The story steers the ranks through these files in /storage:

    go          No rank is held.
    kill-POD    The rank in that pod removes the file, and sends itself SIGKILL.
    linger      While it exists, a rank that gets SIGTERM does not exit.
"""

import itertools
import os
import signal
import time
from pathlib import Path

STORAGE = Path("/storage")
SAVE_EVERY, LAST_STEP = 50, 300
_steps = itertools.count(1)


def after_step(*_):
    if next(_steps) != SAVE_EVERY + 10:
        return
    signal.signal(signal.SIGTERM, _leave)
    print(f"attempt {os.environ['MUSTER_ATTEMPT']} is held", flush=True)
    while not (STORAGE / "go").exists():
        if (order := STORAGE / f"kill-{os.environ['HOSTNAME']}").exists():
            order.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.1)


def _leave(*_):
    print(f"attempt {os.environ['MUSTER_ATTEMPT']} is leaving", flush=True)
    while (STORAGE / "linger").exists():
        time.sleep(0.1)
    os._exit(143)
