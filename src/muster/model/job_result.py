"""Reading the result of any kind of job, whether or not Muster runs it."""

from typing import Any

import msgspec

from muster.api.dependencies import Result
from muster.api.objects import StoredJob, View

LONGEST_ORIGIN = 200


class _Status(View, frozen=True):
    """The job may be of any kind, so each field may have any type."""

    conditions: Any = None
    reason: Any = None
    failure_origin: Any = None


def ending_of(stored: StoredJob, gone: bool = False) -> tuple[Result, str]:
    """The job's result so far, and the job where its failure began, if that is another."""
    try:
        status = msgspec.json.decode(stored.status, type=_Status)
    except msgspec.ValidationError:
        status = _Status()
    conditions = status.conditions if isinstance(status.conditions, list) else []
    true = [c.get("type") for c in conditions if isinstance(c, dict) and c.get("status") == "True"]
    if "Failed" in true:
        inherited = status.reason == "DependencyFailed" and status.failure_origin
        return "Failed", str(inherited or "")[:LONGEST_ORIGIN]
    if any(each in true for each in ("Succeeded", "Complete", "Completed")):
        return "Skipped" if status.reason == "Skipped" else "Succeeded", ""
    return "Deleted" if gone or stored.metadata.deleting else "", ""
