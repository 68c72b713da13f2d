"""Kueue's admission gates, which keep a job from taking quota while it waits for other jobs."""

from collections.abc import Mapping

from muster.api import kueue
from muster.api.fields import Json


def gates(annotations: Mapping[str, str]) -> list[str]:
    """The admission gates in a job's annotations, each of which keeps Kueue from admitting it."""
    return annotations.get(kueue.ADMISSION_GATES, "").replace(",", " ").split()


def other_gates(annotations: Mapping[str, str]) -> list[str]:
    return [gate for gate in gates(annotations) if gate != kueue.OUR_GATE]


def waits_for_other_jobs(body: Json) -> bool:
    policy = body["spec"].get("runPolicy", {})
    return bool(policy.get("runAfter") or policy.get("concurrency"))


def gated(body: Json, has_kueue: bool) -> Json:
    """Add our gate to a job that waits for others, or it could hold the quota that they need.

    In a namespace that has a LocalQueue named `default`, Kueue adds the queue label itself.
    """
    metadata = body["metadata"]
    may_be_queued = has_kueue or kueue.queue_of(metadata.get("labels", {}))
    if not (may_be_queued and waits_for_other_jobs(body)):
        return body
    annotations = metadata.get("annotations", {})
    closed = ",".join([*other_gates(annotations), kueue.OUR_GATE])
    return body | {
        "metadata": metadata | {"annotations": annotations | {kueue.ADMISSION_GATES: closed}}
    }
