"""The client's own errors, and advice to append to the most common errors of the cluster."""

from muster.api import kueue
from muster.kube.errors import Access, ApiError, KubeError, UnreachableError

NOT_INSTALLED = "the cluster does not have Muster's CRDs; run `muster install`"


class NotFoundError(KubeError):
    pass


class NotLiveError(KubeError):
    """The job has finished or is not running, so the action does not apply to it."""


class BadNameError(KubeError):
    """A name or a selector is malformed, or a name belongs to several jobs."""


def with_remedy(error: BaseException) -> str:
    match error:
        case UnreachableError():
            cause, newline, rest = str(error).partition("\n")
            remedy = "check --context, or start a cluster with `muster local up`"
            return f"{cause}; {remedy}{newline}{rest}"
        case ApiError(reason="AlreadyExists"):
            return f"{error}; delete that one first, or use `muster rerun`"
        case ApiError(denied=Access(verb="patch", group=kueue.GROUP)):
            return f"{error}; only its Workload can hold or release this job, so ask for that right"
        case ApiError(code=403) if " cannot " in str(error):
            return f"{error}; ask for that right, which for jobs the role muster-edit has"
    return str(error)
