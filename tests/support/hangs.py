"""Jobs that hang, or only seem to, for the local node and for real kubelets."""

from tests.support.jobs import jax_job, pytorch_job, role

GRACE_SECONDS = 600
"""This is longer than any test waits."""
GROUP = {"supervise": True, "restartScope": "Group", "cleanPodPolicy": "None"}

DRAWS_A_BAR = """
import time
for percent in range(0, 101, 2):
    print(f"\\r{percent}% done", end="", flush=True)
    time.sleep(0.14)
"""
RAISES_IN_JAX = """
import os, time, jax, numpy
from jax.experimental.multihost_utils import process_allgather
address, port, rank = map(os.getenv, ["COORDINATOR_ADDRESS", "COORDINATOR_PORT", "PROCESS_ID"])
jax.distributed.initialize(f"{address}:{port}", 2, int(rank), heartbeat_timeout_seconds=1000)
process_allgather(numpy.zeros(1))
if os.environ["MUSTER_ATTEMPT"] == "0":
    if rank == "0":
        time.sleep(1000)  # Only SIGKILL ends this, because JAX catches SIGTERM.
    raise ValueError("the sample has no label")
process_allgather(numpy.zeros(1))
"""


def job_with_a_bar(**container):
    """Its only output is a bar, which it draws for more than twice the timeout."""
    worker = role(command=["python", "-c", DRAWS_A_BAR], **container)
    return pytorch_job("bar", Worker=worker, stallTimeoutSeconds=3, backoffLimit=0, **GROUP)


def jax_job_that_raises(**container):
    pod = {"terminationGracePeriodSeconds": GRACE_SECONDS}
    workers = role(2, command=["python", "-c", RAISES_IN_JAX], pod=pod, **container)
    return jax_job("raises", Worker=workers, backoffLimit=1, **GROUP)


def assert_jax_restarted_for_its_error(status):
    assert (status.ending, status.retries) == ("Succeeded", 1), status.message
    [failure] = status.failures
    assert (failure.pod, failure.exit_code) == ("raises-worker-1", 1)
    assert failure.error == "ValueError: the sample has no label"
