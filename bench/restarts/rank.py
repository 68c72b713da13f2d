"""One rank. It records its start, and exits with 1 when it is told to fail or loses rank 1.

It imports no framework, because that would add the same seconds to every contender.
"""

import fcntl
import os
import signal
import sys
import time
from pathlib import Path

began, storage, rank = time.time(), Path("/storage"), int(os.environ["RANK"])
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
failed = storage / "failed"
name = "second" if failed.exists() else "first"
with (storage / f"{name}.lock").open("a") as lock:
    if rank == 1:
        fcntl.flock(lock, fcntl.LOCK_EX)
    (storage / f"{name}-{rank}").write_text(f"{began}\n")
    while name == "second" or not (storage / "armed").exists():
        time.sleep(0.1)
    (storage / f"armed-{rank}").write_text("\n")
    if rank == 1:
        while not (storage / "fail").exists():
            time.sleep(0.01)
        failed.write_text(f"{time.time()}\n")
    else:
        fcntl.flock(lock, fcntl.LOCK_SH)  # This returns when rank 1 has gone, as a collective does.
    os._exit(1)
