"""The advice that `muster why` gives for a job that waits in one of Kueue's queues.

Most versions of Kueue give many causes the same reason, `Pending`, so this reads the message.
"""

import re
from typing import Any

from muster.api import kueue
from muster.api.kueue import Workload
from muster.api.problems import did_you_mean
from muster.client.views.queueing import Queueing
from muster.model.job import Job
from muster.model.kueue_gates import other_gates
from muster.plan.messages import some_of

CHECK_KUEUE = "if this lasts, check Kueue's settings and the operator's rights: `muster doctor`"

_SEE_AN_IDENTICAL_JOB = (
    "of several waiting jobs with the same requests, Kueue may give a reason only for the first: "
    "`muster list`"
)
_NO_CLASS = re.compile(r"there is no (\w*PriorityClass) ")
_TOO_SMALL = re.compile(r"insufficient quota for \S+ in flavor ([^\s,]+)")
_IN_USE = re.compile(r"insufficient unused quota for \S+ in flavor ([^\s,]+)")
_BY_MESSAGE = {
    r"ClusterQueue \S+ (doesn't exist|is terminating)": (
        "ask an administrator to create the ClusterQueue that the LocalQueue {queue} names"
    ),
    r"LocalQueue (\S+ )?is (inactive|stopped)": (
        "the queue admits nothing at present; see its stopPolicy: "
        "`kubectl describe localqueue {queue}`"
    ),
    r"ClusterQueue (\S+ )?is (inactive|stopped)": (
        "the ClusterQueue admits nothing at present, and its conditions say why: {describe}"
    ),
    r"doesn't match ClusterQueue selector": (
        "ask an administrator to let this namespace use the ClusterQueue: {describe}"
    ),
    r"unavailable in ClusterQueue": (
        "drop the request that is named above, or ask an administrator to cover it: {describe}"
    ),
    r"doesn't match node affinity|untolerated taint": (
        "make the template's nodeSelector, affinity and tolerations fit a flavor: {describe}"
    ),
}


def queue_steps(job: Job[Any], queueing: Queueing) -> list[str]:
    workload = queueing.workload
    if workload and workload.is_deactivated:
        return [f"muster resume {job.name}"]
    if queueing.queues is not None and queueing.queue not in queueing.queues:
        return _find_a_queue(job, queueing.queue, list(queueing.queues))
    if gates := other_gates(job.metadata.annotations):
        annotation = f"the job's annotation {kueue.ADMISSION_GATES}"
        return [f"wait for whatever put {some_of(gates)} into {annotation} to take it out"]
    if missing := _NO_CLASS.search(job.status.message):
        return [f"name a class that exists: `kubectl get {missing[1].lower()}`"]
    if workload is None or workload.lets_pods_run:
        return [CHECK_KUEUE]
    if workload.why_waiting == kueue.NO_REASON:
        return [_SEE_AN_IDENTICAL_JOB, CHECK_KUEUE]
    if workload.has_quota:
        if workload.holds("Evicted"):
            return ["wait: once its pods have stopped, it goes back into the queue"]
        return [f"see its admission checks: `kubectl describe workload {workload.metadata.name}`"]
    return [_about_quota(queueing, workload)]


def _find_a_queue(job: Job[Any], wanted: str, there: list[str]) -> list[str]:
    create = f"ask an administrator to create the LocalQueue {wanted}"
    if not there:
        return [f"{create}; the namespace {job.namespace} has none"]
    label = f"kubectl label --overwrite {job.kind.name.lower()} {job.name} {kueue.QUEUE}=QUEUE"
    choices = f"the namespace {job.namespace} has {some_of(there)}{did_you_mean(wanted, there)}"
    return [f"choose another queue: {choices}", label, f"or {create}"]


def _about_quota(queueing: Queueing, workload: Workload) -> str:
    describe = f"`{f'kubectl describe clusterqueue {queueing.cluster_queue}'.strip()}`"
    if _exceeds_the_quota(workload):
        return (
            "it asks for more than the whole quota, so waiting will not help; lower its replicas "
            f"or requests, or ask an administrator for more: {describe}"
        )
    message = workload.why_waiting
    # If one flavor is only busy, it does not matter what is wrong with the others.
    for pattern, advice in () if _IN_USE.search(message) else _BY_MESSAGE.items():
        if re.search(pattern, message):
            return advice.format(queue=queueing.queue, describe=describe)
    return f"wait for quota to come free, or see how much of it is in use: {describe}"


def _exceeds_the_quota(workload: Workload) -> bool:
    """True if every flavor that Kueue tried would be too small even if nothing else used it."""
    condition = workload.condition("QuotaReserved")
    message = str(condition.get("message", ""))
    too_small, in_use = set(_TOO_SMALL.findall(message)), set(_IN_USE.findall(message))
    return condition.get("reason") == "ExceedsMaxQuota" or (bool(too_small) and in_use <= too_small)
