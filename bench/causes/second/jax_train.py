"""Fit a line. The argument gives one process a short batch, bad data or too little memory."""

import os
import sys

import jax
import jax.numpy as jnp
import numpy as np
from common import CULPRIT, logger, run_out_of_memory
from jax.sharding import Mesh, NamedSharding, PartitionSpec

log = logger("train")
jax.distributed.initialize(
    f"{os.environ['COORDINATOR_ADDRESS']}:{os.environ['COORDINATOR_PORT']}",
    num_processes=int(os.environ["NUM_PROCESSES"]),
    process_id=int(os.environ["PROCESS_ID"]),
    heartbeat_timeout_seconds=6,
    shutdown_timeout_seconds=4,
)
rank = jax.process_index()
by_process = NamedSharding(Mesh(jax.devices(), "batch"), PartitionSpec("batch"))
random = np.random.default_rng(rank)


@jax.jit
def learn(weights, x):
    loss, gradient = jax.value_and_grad(lambda w: jnp.mean((x @ w - x.sum(1)) ** 2))(weights)
    return weights - 0.05 * gradient, loss


weights = np.zeros(4, "float32")
for step in range(40):
    fault = sys.argv[1] if rank == CULPRIT and step == 17 else None
    values = random.uniform(size=100 if fault == "short" else 128).astype("float32")
    if fault == "data":
        values *= 255
    if fault == "memory":
        run_out_of_memory()
    rows = np.asarray(jnp.asarray(values).reshape(32, 4))
    assert rows.max() <= 1, f"inputs are not scaled: the largest is {rows.max():.0f}"
    x = jax.make_array_from_process_local_data(by_process, rows)
    weights, loss = jax.block_until_ready(learn(weights, x))
    if step % 5 == 0:
        log.info("process %d step %d loss %.4f", rank, step, float(loss))
