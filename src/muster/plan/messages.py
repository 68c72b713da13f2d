"""The phrases that status messages and events are made of."""

from collections.abc import Sequence
from typing import Any

from muster.api.progress_sample import Divergence
from muster.api.status import Failure
from muster.model.job import Job
from muster.model.replica import short_name

LONGEST_MESSAGE = 1000
LONGEST_BRIEF = 80
MOST_NAMED = 4
_OWN_ERRORS = ("Exception", "Signal")


def clip(text: str, longest: int = LONGEST_MESSAGE) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."


def some_of(names: Sequence[str], total: int = 0) -> str:
    """`a, b, c and 97 more`. With a `total`, only the first `MOST_NAMED` names need be given."""
    if (total := total or len(names)) > MOST_NAMED:
        return f"{', '.join(names[:3])} and {total - 3} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def describe(failure: Failure, job: Job[Any]) -> str:
    """`worker-3 on gpu-17 was killed for memory (exit 137)`"""
    if failure.reason in ("Stalled", "Diverged"):
        return failure.detail
    who = _who(failure)
    if failure.container not in ("", job.main_container(failure.role)):
        who = f"container {failure.container} of {who}"
    if failure.node:
        who += f" on {failure.node}"
    detail = f" ({failure.detail})" if failure.detail else ""
    return f"{who} {_fate(failure)}{detail}{_quotation(failure)}"


def describe_cause(failure: Failure, job: Job[Any]) -> str:
    """Describe the failure that was chosen as the cause, and admit it if the choice is poor."""
    is_unknown = failure.error_kind == "LostPeer" and not failure.detail
    return ("no replica shows the cause: " if is_unknown else "") + describe(failure, job)


def describe_divergence(replica: str, divergence: Divergence) -> str:
    """`worker-0 diverged at step 400: its loss was nan`"""
    where = "" if divergence.step is None else f" at step {divergence.step}"
    return f"{replica} diverged{where}: its loss was {divergence.loss}"


def in_brief(failure: Failure) -> str:
    """`worker-1: ValueError: bad sample`, for a column of a table."""
    if failure.reason in ("Stalled", "Diverged"):
        text = failure.detail
    elif failure.error and failure.error_kind in _OWN_ERRORS and failure.reason == "Error":
        text = f"{'several ranks' if failure.alike else _who(failure)}: {failure.error}"
    else:
        text = f"{_who(failure)} {_fate(failure)}"
    return clip(text, LONGEST_BRIEF)


def _who(failure: Failure) -> str:
    rank = "" if failure.rank is None else f" (rank {failure.rank})"
    return short_name(failure.role, failure.index) + rank


def _quotation(failure: Failure) -> str:
    if not failure.error:
        return ""
    if failure.error_kind == "LastLine":
        return f' after printing "{failure.error}"'
    return f": {failure.error}"


def _fate(failure: Failure) -> str:
    if failure.alike:
        return f"failed in the same way as {failure.alike} more of the job's ranks"
    if failure.error_kind == "LostPeer":
        return f"lost a peer (exit {failure.exit_code})"
    if failure.reason == "Error" and failure.error_kind in _OWN_ERRORS:
        code = failure.exit_code
        return "failed" if code is None else f"failed (exit {code})"
    match failure.reason, failure.exit_code:
        case "NodeLost", _:
            return "was lost with its node"
        case "Disrupted", _:
            return "was disrupted"
        case _, None:
            return "failed"
        case "OOMKilled", 0:
            return "had a process killed for memory, but exited 0"
        case "OOMKilled", code:
            return f"was killed for memory (exit {code})"
        case _, int(code) if code - 128 in _SIGNALS:
            return f"was killed by {_SIGNALS[code - 128]} (exit {code})"
    return f"exited with code {failure.exit_code}"


# These are Linux's numbers. The `signal` module has those of the system that the client runs on.
_SIGNALS = {
    2: "SIGINT",
    4: "SIGILL",
    6: "SIGABRT",
    7: "SIGBUS",
    9: "SIGKILL",
    11: "SIGSEGV",
    15: "SIGTERM",
}
