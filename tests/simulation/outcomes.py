"""Comparing how jobs ended with how they do when nothing disturbs the operator."""

import re

from tests.simulation.invariants import BrokenInvariantError
from tests.simulation.kubelet import program_of
from tests.simulation.simulation import simulate
from tests.support.store import name_of, owner_of

# Failures that are seen together are judged together, so which limit they hit first may differ.
_OWN_FAULT = ("ReplicaFailed", "FailureRule", "BackoffLimitExceeded")


def simulate_and_compare(story, calm=None):
    """For a story whose steps touch only the operator."""
    calm, stormy = calm or simulate(story.undisturbed()), simulate(story)
    compare(calm, stormy)
    return stormy


def compare(calm, stormy):
    expected = {_template(job): _outcome(job) for job in calm.auditor.jobs.values() if job.ending}
    for job in stormy.auditor.jobs.values():
        # A run that could not be made before the next tick is deleted.
        if job.ending or not owner_of(job.latest):
            wanted, got = expected[_template(job)], _outcome(job)
            _require(stormy, got == wanted, f"{job} has {got}, not {wanted}")
        if job.result == "Succeeded":
            mishaps = len(program_of(job.pods[0].latest).mishaps)
            _require(stormy, job.counted == mishaps, f"{job} counted {job.counted} of {mishaps}")


def _require(sim, holds, detail):
    if not holds:
        raise BrokenInvariantError(f"wrong outcome: {detail}\n{sim.transcript()}")


def _template(job):
    return re.sub(r"^s-\d+", "s", name_of(job.latest))


def _outcome(job):
    if job.status.get("reason") in _OWN_FAULT:
        return "Failed"
    fields = ["reason", "retries", "disruptions", "failed", "completedIndexes"]
    if "completions" in job.latest["spec"]:  # A work queue starts no pod after its first success.
        fields.append("succeeded")
    return {name: job.status[name] for name in fields if name in job.status}
