"""Keeping Kueue from admitting a job until its dependencies have ended."""

from collections.abc import Mapping

from muster.api import kueue
from muster.api.fields import Json

NEEDS_GATE = (
    "a queued job with runAfter would hold the quota that its dependencies need, so it must be "
    f"created with {kueue.OUR_GATE} in the annotation {kueue.ADMISSION_GATES}"
)


def gates(annotations: Mapping[str, str]) -> list[str]:
    """The admission gates in a job's annotations, each of which keeps Kueue from admitting it."""
    return annotations.get(kueue.ADMISSION_GATES, "").replace(",", " ").split()


def gated(body: Json) -> Json:
    """Add our gate to a queued job with `runAfter`, or it would hold its dependencies' quota."""
    metadata = body["metadata"]
    waits = body["spec"].get("runPolicy", {}).get("runAfter")
    if not waits or kueue.QUEUE not in metadata.get("labels", {}):
        return body
    annotations = metadata.get("annotations", {})
    closed = ",".join(dict.fromkeys([*gates(annotations), kueue.OUR_GATE]))
    return body | {
        "metadata": metadata | {"annotations": annotations | {kueue.ADMISSION_GATES: closed}}
    }
