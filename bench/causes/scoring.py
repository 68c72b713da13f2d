"""Whether a job's status names the right rank and line."""

import re
import signal

from bench.causes.cases import Run
from muster.api.status import Failure, Status
from muster.model.replica import short_name


def complaint(run: Run, status: Status) -> str:
    """Return what is wrong with the status, or nothing."""
    # Of failures that come together, only the cause has its log saved.
    cause = next((each for each in reversed(status.failures) if each.saved_log), None)
    if cause is None:
        return f"no failure is named: {status.message}"
    if _is_right(run, cause):
        return ""
    fields = ("pod", "rank", "exit_code", "alike", "error_kind", "error", "detail")
    return ", ".join(f"{name} {getattr(cause, name)!r}" for name in fields)


def _is_right(run: Run, cause: Failure) -> bool:
    case, culprit = run.case, run.case.replicas[run.culprit // run.case.processes]
    if case.exit == 0:
        return cause.detail == f"{short_name(*culprit)} had exited with code 0"
    if cause.error_kind == "LostPeer" or bool(cause.alike) != case.alike:
        return False
    if not case.alike:
        ranks = [run.culprit] if case.processes > 1 else [run.culprit, None]
        if (cause.role, cause.index) != culprit or cause.rank not in ranks:
            return False
    if case.error is not None:
        return bool(re.search(case.error, cause.error))
    if case.signal:
        if cause.error_kind == "Exception":
            return False
        return cause.exit_code == 128 + signal.Signals[case.signal] or case.signal in cause.error
    if case.processes > 1:
        return bool(re.search(rf"code {case.exit}\b", cause.error))
    return cause.exit_code == case.exit and cause.error_kind != "Exception"
