"""What a queue label means for the rest of a manifest."""

from collections.abc import Iterator
from typing import Any

from muster.api import kueue
from muster.api.problems import Notice, Path
from muster.client.manifests.manifest import Manifest
from muster.model.job import Job

FEWEST_POD_SETS = 8
"""Every version of Kueue takes this many in a Workload."""


def drop_kueues_suspension(manifest: Manifest) -> None:
    """A queued Job is written with `suspend: true`, which Kueue clears. Muster would obey it."""
    job = manifest.body
    path: Path = ()
    if manifest.is_schedule:  # Kueue leaves a CronJob's own `suspend` alone.
        job, path = job["spec"].get("jobTemplate"), ("spec", "jobTemplate")
    match job:
        case {"metadata": {"labels": {kueue.QUEUE: queue}}, "spec": {"suspend": True}} if queue:
            del job["spec"]["suspend"]
            remark = "is dropped: the queue label alone makes the job wait for quota, and with"
            manifest.warn((*path, "spec", "suspend"), f"{remark} this it would never start")


def queue_notices(job: Job[Any]) -> Iterator[Notice]:
    """These are only for files. Kueue's integration sets `suspend` on the jobs that are stored."""
    if not kueue.queue_of(job.metadata.labels):
        return
    if job.policy.suspend and job.managed_here:
        yield Notice(
            "SuspendedInQueue",
            "suspend is true, so the job will not join its queue until it is resumed, unless "
            "Kueue's own integration handles its kind; the queue label alone makes it wait",
        )
    if (roles := len(job.populated_roles)) > FEWEST_POD_SETS:
        yield Notice(
            "TooManyPodSets",
            f"the job has {roles} roles, and may be refused by its queue: "
            f"Kueue takes {FEWEST_POD_SETS} before version 0.18, and 10 before 0.19",
        )
