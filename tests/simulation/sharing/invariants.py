"""What must also hold of jobs that yield or take turns, judged from the store's history."""

from muster.kinds.registry import KINDS
from tests.simulation.invariants import Auditor, require
from tests.simulation.kubelet import program_of
from tests.simulation.sharing.scheduler import attempt_of
from tests.support.kubelet import is_told_to_end
from tests.support.store import is_deleting, name_of, owner_of, uid_of

# A write can take eight seconds to land, and what happened meanwhile had no part in it.
SLOWEST_WRITE_SECONDS = 10


class YieldingAuditor(Auditor):
    def __init__(self, events_expire=False):
        super().__init__(events_expire)
        self.yields = 0
        self._whole = set()
        """The attempts that have had all their pods on nodes at once."""

    def has_work_to_lose(self, job):
        if not job.together and any(uid == uid_of(job.latest) for uid, _ in self._whole):
            return True
        latest = attempt_of(job.pods[-1].latest)
        pods = [each.latest for each in job.pods if attempt_of(each.latest) == latest]
        return latest in self._whole or any(_runs_once(job, pod) for pod in pods)

    def _pod_changed(self, change):
        super()._pod_changed(change)
        pod, job = change.latest, self.jobs[owner_of(change.latest)]
        peers = [each for each in job.pods if attempt_of(each.latest) == attempt_of(pod)]
        placed = [each for each in peers if each.live and _is_placed(each.latest)]
        if len(placed) >= program_of(pod).width:
            self._whole.add(attempt_of(pod))

        deletes = change.actor == "operator" and is_deleting(pod) and not is_deleting(change.old)
        if deletes and _has_yielded(job.status) and self.pods[uid_of(pod)].live:
            ran_whole = any(uid == owner_of(pod) for uid, _ in self._whole) and not job.together
            had_all = ran_whole or attempt_of(pod) in self._whole
            require(not had_all, "work destroyed", f"{name_of(pod)}: its job had all its pods")
            require(not _runs_once(job, change.old), "work destroyed", f"{name_of(pod)} had begun")

    def _job_changed(self, change):
        super()._job_changed(change)
        job = self.jobs[uid_of(change.latest)]
        if _has_yielded(job.status):
            self.yields += not _has_yielded(change.old.get("status", {}))
            for pod in job.pods:
                pod.given_back = True


class ConcurrencyAuditor(Auditor):
    def __init__(self, events_expire=False):
        super().__init__(events_expire)
        self.waits = 0
        self._started = set()
        """The jobs that have had a pod since they were created, or last suspended."""
        self._waiting_since = {}

    def _check_new_pod(self, job, pod):
        super()._check_new_pod(job, pod)
        if concurrency := job.policy.get("concurrency"):
            self._started.add(uid_of(job.latest))
            running = [str(each) for each in self._others_in_group(job) if self._runs(each)]
            require(len(running) < concurrency["limit"], "limit passed", f"{job} beside {running}")

    def _job_changed(self, change):
        super()._job_changed(change)
        uid = uid_of(change.latest)
        job, before = self.jobs[uid], (change.old or {}).get("status", {})
        conditions = job.status.get("conditions", [])
        if any((each["type"], each["status"]) == ("Suspended", "True") for each in conditions):
            self._started.discard(uid)
        if job.status.get("reason") == "WaitingForTurn":
            self.waits += uid not in self._waiting_since
            self._waiting_since.setdefault(uid, change.time)
        else:
            self._waiting_since.pop(uid, None)
        if _has_turn(job.status) and not _has_turn(before):
            self._check_order(job, change.time)

    def _check_order(self, job, time):
        """The limit must leave a turn for each older job that waits."""
        others = [each for each in self._others_in_group(job) if not each.result]
        passed = [
            str(each)
            for each in others
            if _age(each) < _age(job) and not each.edited
            if self._waiting_since.get(uid_of(each.latest), time) < time - SLOWEST_WRITE_SECONDS
        ]
        turns = len(passed) + sum(_has_turn(each.status) for each in others)
        limit = job.policy["concurrency"]["limit"]
        require(not passed or turns < limit, "out of turn", f"{job} before {passed}")

    def _others_in_group(self, job):
        group = job.policy["concurrency"]["group"]
        others = (each for each in self.jobs.values() if each is not job)
        return [each for each in others if each.policy.get("concurrency", {}).get("group") == group]

    def _runs(self, job):
        """A job that has ended or is suspended still counts until its stopping pods have ended."""
        if job.gone or is_deleting(job.latest):
            return False
        live = [each.latest for each in job.pods if each.live and not each.struck]
        if job.ending:
            return any(map(is_told_to_end, live))
        return uid_of(job.latest) in self._started or bool(live)


class SharingAuditor(YieldingAuditor, ConcurrencyAuditor):
    pass


def _has_yielded(status):
    return "yieldTime" in status.get("tracking", {}).get("capacityWait", {})


def _has_turn(status):
    return status.get("tracking", {}).get("turn") == "Held"


def _is_placed(pod):
    return bool(pod["spec"].get("nodeName")) and not is_told_to_end(pod)


def _runs_once(job, pod):
    """True for a running pod whose command would not be run again after a failure."""
    roles = job.latest["spec"].get(KINDS[job.latest["kind"]].roles_field, {})
    is_never = any(each.get("restartPolicy") == "Never" for each in roles.values())
    only_hosts = job.latest["kind"] == "MPIJob" and "-worker-" in name_of(pod)
    return is_never and not only_hosts and pod["status"]["phase"] == "Running"


def _age(job):
    return job.latest["metadata"]["creationTimestamp"], name_of(job.latest), job.latest["kind"]
