"""Jobs that run `slow_culprit.py`, and what Muster has to say about them."""

from tests.support.jobs import pytorch_job


def culprit_job(name, rank, processes=1):
    """`rank` is the result of `role()`."""
    rank["template"]["spec"]["terminationGracePeriodSeconds"] = 1
    spec = {"nprocPerNode": str(processes)}
    return pytorch_job(name, Master=rank, Worker=rank, spec=spec, backoffLimit=0)


def assert_culprit_is_named(name, status, why, rank):
    error = f"ValueError: row 12 of shard {rank} has no label"
    cause = status.failures[0]
    assert (cause.pod, cause.rank, cause.error) == (f"{name}-worker-0", rank, error)
    assert status.last_failure == f"worker-0 (rank {rank}): {error}"
    assert error in status.message
    assert error in why.output
    assert 'slow_culprit.py", line' in why.output
