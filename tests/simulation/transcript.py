"""The store's history, for someone who has to find out what went wrong."""

from muster.kinds.custom_resources import CUSTOM_RESOURCES
from tests.support.kubelet import is_told_to_end
from tests.support.store import finalizers, is_deleting, name_of, uid_of

MOST_LINES = 400


def transcript(history, notes=()):
    """Each note is a time and a text, about something that the store does not show."""
    kinds = (*CUSTOM_RESOURCES, "Pod", "Node", "Workload")
    shown = [change for change in history if change.kind in kinds]
    lines = [*((change.time, _line(change)) for change in shown), *notes]
    lines.sort(key=lambda each: each[0])
    return "\n".join(f"{time:8.3f} {text}" for time, text in lines[:MOST_LINES])


def _line(change):
    found = change.latest
    what = f"{change.kind}/{name_of(found)} {uid_of(found)}"
    state = " ".join(filter(None, _state(found))) if change.new else "gone"
    return f"{change.actor:9} {what}: {'' if change.old else 'new '}{state}"


def _state(found):
    status = found.get("status", {})
    yield "held" if finalizers(found) else ""
    yield "deleting" if is_deleting(found) else ""
    if found["kind"] == "Pod":
        yield "stopping" if is_told_to_end(found) and not is_deleting(found) else ""
        yield "" if "labels" in found["metadata"] else "unlabelled"
        yield from (found["spec"].get("nodeName"), status["phase"], status.get("reason"))
        yield from (each["reason"] for each in status.get("conditions", []))
        for main in status.get("containerStatuses", []):
            ((state, details),) = main["state"].items()
            yield f"{state} {details.get('exitCode', '')} restarts={main['restartCount']}"
    elif found["kind"] == "Workload":
        yield "" if found["spec"]["active"] else "inactive"
        yield from found["metadata"].get("annotations", {})
        yield from (f"{each['name']}={each['count']}" for each in found["spec"]["podSets"])
        yield from (f"reclaimable={each['count']}" for each in status.get("reclaimablePods", []))
        yield from (c["type"] for c in status.get("conditions", []) if c["status"] == "True")
    elif found["kind"] == "Node":
        yield from (f"Ready={each['status']}" for each in status.get("conditions", []))
    else:
        yield f"generation={found['metadata']['generation']}"
        yield "suspend" if found["spec"].get("runPolicy", {}).get("suspend") else ""
        yield status.get("tracking", {}).get("queuedBy")
        counts = ("retries", "disruptions", "succeeded", "failed")
        yield from (f"{name}={status[name]}" for name in counts if status.get(name))
        yield status and f"{status.get('reason')} ({status.get('message')})"
