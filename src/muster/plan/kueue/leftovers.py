"""The Workload that Kueue's own integration made for a job which has since been deleted.

The integration removes its finalizer from such a Workload. If the integration has been switched
off, nothing in Kueue does, and the Workload would keep its quota for ever.
"""

from typing import Any

from muster.api import kueue
from muster.api.objects import without_finalizer
from muster.model.job import Job
from muster.plan.actions import Update
from muster.plan.observed import Observed


def finalizer_removals(job: Job[Any] | None, observed: Observed) -> list[Update]:
    present = job.metadata.uid if job and not job.metadata.deleting else None
    removals = []
    for (kind, _), found in observed.objects.items():
        metadata = found.metadata
        is_held = kind == kueue.WORKLOAD and kueue.FINALIZER in metadata.finalizers
        if (
            is_held
            and metadata.deleting
            and (owner := metadata.controller)
            and owner.uid != present
        ):
            removals.append(Update(kind, metadata, without_finalizer(metadata, kueue.FINALIZER)))
    return removals
