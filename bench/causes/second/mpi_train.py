"""Fit a linear model with Newton steps that are averaged over MPI. The argument picks a fault."""

import sys

import numpy as np
from common import CULPRIT, logger, native_length
from mpi4py import MPI

world = MPI.COMM_WORLD
log = logger(f"rank{world.rank}")
random = np.random.default_rng(world.rank)
weights = np.zeros(4)

if sys.argv[1] == "columns" and world.rank == (CULPRIT + 1) % world.size:
    try:
        weights = np.load("warm-start.npy")
    except OSError:
        log.exception("no warm start, beginning from zero")

for step in range(300):
    fault = sys.argv[1] if world.rank == CULPRIT and step == 240 else None
    x = random.normal(size=(64, 5 if fault == "columns" else 4))
    native_length(None if fault == "pointer" else b"shard")
    if fault == "singular":
        x[:, 2] = 0
    if fault == "exit":
        log.error("the credentials for the data store have expired")
        sys.exit(2)
    assert x.shape[1] == weights.size, f"expected {weights.size} features, got {x.shape[1]}"
    residual = x @ weights - x.sum(1)
    change = np.linalg.solve(x.T @ x, x.T @ residual)
    world.Allreduce(MPI.IN_PLACE, change)
    weights -= 0.02 * change / world.size
    if step % 20 == 0:
        log.info("step %d loss %.5f", step, np.mean(residual**2))
