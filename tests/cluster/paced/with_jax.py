"""Fit a cubic to a sine wave, with JAX."""

import os

import checkpoints
import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.distributed.initialize(
    f"{os.environ['COORDINATOR_ADDRESS']}:{os.environ['COORDINATOR_PORT']}",
    num_processes=int(os.environ["NUM_PROCESSES"]),
    process_id=int(os.environ["PROCESS_ID"]),
)
by_process = NamedSharding(Mesh(jax.devices(), "points"), PartitionSpec("points"))


@jax.jit
def descend(weights, x):
    gradient = jax.grad(lambda w: jnp.mean((jnp.polyval(w, x) - jnp.sin(x)) ** 2))(weights)
    return weights - 0.01 * gradient


def learn(weights, points):
    return descend(weights, jax.make_array_from_process_local_data(by_process, points))


checkpoints.train(jax.process_index(), learn)
