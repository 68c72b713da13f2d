"""Keeping Kueue from admitting a job until its dependencies have ended."""

from collections.abc import Mapping

from muster.api import labels
from muster.api.fields import Json

NEEDS_GATE = (
    "a queued job with runAfter would hold the quota that its dependencies need, so it must be "
    f"created with {labels.RUN_AFTER_GATE} in the annotation {labels.KUEUE_GATES}"
)


def gates(annotations: Mapping[str, str]) -> list[str]:
    """The admission gates in a job's annotations, each of which keeps Kueue from admitting it."""
    return annotations.get(labels.KUEUE_GATES, "").replace(",", " ").split()


def gated(body: Json) -> Json:
    """Add our gate to a queued job with `runAfter`, or it would hold its dependencies' quota."""
    metadata = body["metadata"]
    waits = body["spec"].get("runPolicy", {}).get("runAfter")
    if not waits or labels.KUEUE_QUEUE not in metadata.get("labels", {}):
        return body
    annotations = metadata.get("annotations", {})
    closed = ",".join(dict.fromkeys([*gates(annotations), labels.RUN_AFTER_GATE]))
    return body | {
        "metadata": metadata | {"annotations": annotations | {labels.KUEUE_GATES: closed}}
    }
