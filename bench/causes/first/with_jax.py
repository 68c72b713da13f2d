"""Gather a number from all processes at each step."""

import os

import faults
import jax
from jax.experimental import multihost_utils

# With the default time-outs, a process that has raised waits five minutes for its peers.
jax.distributed.initialize(
    f"{os.environ['COORDINATOR_ADDRESS']}:{os.environ['COORDINATOR_PORT']}",
    num_processes=int(os.environ["NUM_PROCESSES"]),
    process_id=int(os.environ["PROCESS_ID"]),
    heartbeat_timeout_seconds=10,
    shutdown_timeout_seconds=4,
)
for step in range(10):
    faults.at_step(step, jax.process_index())
    multihost_utils.process_allgather(step)
