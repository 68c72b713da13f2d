"""The checkpoint example's loop, for a framework's step that takes and returns NumPy weights."""

import hashlib

import numpy as np
import pace

FILE = pace.STORAGE / "checkpoint.npz"


def train(rank, learn):
    done, weights = 0, np.zeros(4, "float32")
    if FILE.exists():
        saved = np.load(FILE)
        done, weights = int(saved["step"]), saved["weights"]
    print(f"rank {rank} starts after step {done}", flush=True)

    for step in range(done + 1, pace.LAST_STEP + 1):
        # A step that is done again sees the same data.
        points = np.random.default_rng([step, rank]).uniform(-2, 2, 64).astype("float32")
        weights = np.asarray(learn(weights, points))
        pace.after_step()
        if rank == 0 and step % pace.SAVE_EVERY == 0:
            np.savez(draft := FILE.with_stem("draft"), step=step, weights=weights)
            draft.replace(FILE)

    assert np.isfinite(weights).all()
    print(f"SHA-256 of the weights: {hashlib.sha256(weights.tobytes()).hexdigest()}", flush=True)
