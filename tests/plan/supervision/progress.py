"""Playing a supervisor that reports progress."""

from itertools import count

import msgspec

from muster.api.progress_sample import Divergence, Sample
from muster.controller.reconciler import ObjectKey

_COUNT = count()


def reports(world, pod, step, *, diverged=False, settle=True, **fields):
    """Report a sample as the endpoint would, and return how long the poll would be held."""
    (owner,), uid = pod["metadata"]["ownerReferences"], pod["metadata"]["uid"]
    key = ObjectKey(owner["kind"], world.namespace, owner["name"])
    report, now = world.supervisor(pod).report, world.now().timestamp()
    divergence = Divergence(now, "nan", step) if diverged else None
    sample = Sample(report.attempt, report.started_at, next(_COUNT), now, step, total=1000)
    sample = msgspec.structs.replace(sample, **{"divergence": divergence} | fields)
    seconds = world.operator.supervisors.progress.report(key, uid, sample)
    if settle:
        world.settle()
    return seconds
