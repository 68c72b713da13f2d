"""What must hold, judged from the store's history. Nothing here uses the operator's own logic."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from muster.api import labels
from muster.kinds.registry import KINDS
from tests.simulation.kubelet import UNFINISHED
from tests.support.kubelet import is_told_to_end
from tests.support.store import finalizers, has_ended, is_deleting, label, name_of, owner_of, uid_of

# The other fields of a role's record change while its pods are still running.
RESULT_FIELDS = ("succeeded", "failed", "incarnations", "charges", "interrupted")


class BrokenInvariantError(AssertionError):
    """The message begins with the invariant's name."""


def require(holds, invariant, detail):
    if not holds:
        raise BrokenInvariantError(f"{invariant}: {detail}")


@dataclass
class PodRecord:
    latest: dict
    rank: tuple
    books: tuple
    """The record of the pod's role in its job's status, when the pod was created."""
    live: bool = True
    """True if the pod's program may be running, and no user has accepted that risk."""
    struck: bool = False
    """True if something other than the operator has stopped the pod, or begun to."""
    crashes: int = 0
    """The failures after which the kubelet was to restart the container in place."""
    completed: bool = False
    """True if the pod exited 0 before anyone told it to stop."""
    given_back: bool = False
    """True if the pod's job has yielded, so that a new pod for its rank is no retry."""


@dataclass
class JobRecord:
    latest: dict
    pods: list = field(default_factory=list)
    edited: bool = False
    gone: bool = False

    @property
    def status(self):
        return self.latest.get("status", {})

    @property
    def policy(self):
        return self.latest["spec"].get("runPolicy", {})

    @property
    def counted(self):
        return self.status.get("retries", 0) + self.status.get("disruptions", 0)

    @property
    def together(self):
        return self.policy.get("restartScope") == "Group"

    @property
    def ending(self):
        true = [c["type"] for c in self.status.get("conditions", []) if c["status"] == "True"]
        return "+".join(each for each in true if each in ("Succeeded", "Failed"))

    @property
    def result(self):
        """The job's result, as a job that waits for it would see it."""
        if self.ending:
            return "Skipped" if self.status["reason"] == "Skipped" else self.ending
        return "Failed" if self.gone or is_deleting(self.latest) else None

    def books(self, role):
        tracking = self.status.get("tracking", {})
        record = tracking.get("roles", {}).get(role, {})
        return tracking.get("attempt"), {name: record.get(name) for name in RESULT_FIELDS}

    def __str__(self):
        return f"{name_of(self.latest)} {uid_of(self.latest)}"


class Auditor:
    def __init__(self, events_expire=False):
        """If events expire, a pod that was deleted just after its exit may count as disrupted."""
        self.jobs, self.pods = {}, {}
        self._events_expire = events_expire
        self._by_name = defaultdict(list)
        self._audited = 0
        self._policies = {}
        self._deleted_by_user = set()
        self._node_is_ready = {}

    def go_through(self, history):
        """Check the changes that have happened since the previous call."""
        news, self._audited = history[self._audited :], len(history)
        for change in news:
            if change.kind == "Pod":
                self._pod_changed(change)
            elif change.kind in KINDS:
                self._job_changed(change)
            elif change.kind == "ScheduledJob":
                policy = change.latest["spec"].get("concurrencyPolicy", "Allow")
                self._policies[uid_of(change.latest)] = policy
            elif change.kind == "Service" and change.actor == "operator" and not change.new:
                self._service_deleted(change.old)
            elif change.kind == "Node" and change.old:
                self._node_changed(change.new)

    def check_the_end(self, store):
        for found in store.list("Pod", *KINDS):
            job = self.jobs[owner_of(found) if found["kind"] == "Pod" else uid_of(found)]
            if not self._waits_in_vain(job):
                require(job.result, "never ends", f"{job}: {job.status.get('message')}")
                require(not finalizers(found), "finalizer left", name_of(found))
        for schedule in store.list("ScheduledJob"):
            active = [job for job in self.jobs.values() if not job.result]
            runs = schedule["status"].get("tracking", {}).get("runs")
            require(active or not runs, "never ends", runs)

    def _waits_in_vain(self, job):
        """For a job that the user deleted before it was seen, or made too late to see."""
        names = [each["name"] for each in job.policy.get("runAfter", [])]
        return job.status.get("reason") == "WaitingForDependency" and any(
            name in self._deleted_by_user
            or name_of(job.latest) in self._deleted_by_user
            or any(map(self._waits_in_vain, self._by_name[name]))
            for name in names
        )

    # Pods

    def _pod_changed(self, change):
        pod, job = change.latest, self.jobs[owner_of(change.latest)]
        if not change.old:
            rank = label(pod, labels.REPLICA_TYPE), label(pod, labels.REPLICA_INDEX)
            record = self.pods[uid_of(pod)] = PodRecord(pod, rank, job.books(rank[0]))
            self._check_new_pod(job, record)
            job.pods.append(record)
            return
        record, old = self.pods[uid_of(pod)], change.old
        node = pod["spec"].get("nodeName")
        cut_off = node and not self._node_is_ready[node]
        forced = pod["metadata"].get("deletionGracePeriodSeconds") == 0
        if has_ended(pod) or (forced and (change.actor == "user" or cut_off or not node)):
            record.live = False
        if not has_ended(old) and not is_told_to_end(old):
            record.completed = pod["status"]["phase"] == "Succeeded"
            record.struck |= pod["status"]["phase"] == "Failed"
            record.crashes += _is_waiting(pod) and not _is_waiting(old)
        in_doubt = not has_ended(pod) or self._events_expire
        record.struck |= change.actor == "user" and is_deleting(pod) and in_doubt
        record.latest = pod
        if finalizers(old) and not (change.new and finalizers(change.new)) and not job.result:
            noted = job.books(record.rank[0]) != record.books
            require(
                noted,
                "result lost",
                f"{name_of(pod)} lost its finalizer with no note in the status",
            )

    def _service_deleted(self, service):
        job = self.jobs[owner_of(service)]
        for pod in job.pods:
            named = name_of(service) in (name_of(pod.latest), name_of(job.latest))
            current = pod.live and job.books(pod.rank[0]) == pod.books and not job.result
            require(not (named and current), "Service taken away", name_of(pod.latest))

    def _node_changed(self, node):
        ready = node["status"]["conditions"][0]["status"] == "True"
        self._node_is_ready[name_of(node)] = ready
        for pod in self.pods.values():
            there = pod.latest["spec"].get("nodeName") == name_of(node)
            pod.struck |= there and pod.live and not ready

    def _check_new_pod(self, job, pod):
        name = name_of(pod.latest)
        require(not job.ending, "pod for a finished job", name)
        for dependency in job.policy.get("runAfter", []):
            results = {each.result for each in self._by_name[dependency["name"]]} - {None}
            when = dependency.get("when", "Succeeded")
            require(results if when == "Finished" else when in results, "early start", name)

        for other in job.pods:
            if other.live and (other.rank == pod.rank or self._is_of_another_attempt(other, pod)):
                excused = _replaces_early(job) and is_deleting(other.latest)
                require(excused, "two live pods", f"{name} and {name_of(other.latest)}")
        if not job.edited:
            self._check_retry_is_counted(job, pod)

    def _is_of_another_attempt(self, other, pod):
        return _attempt(other) != _attempt(pod)

    def _check_retry_is_counted(self, job, pod):
        name = name_of(pod.latest)
        earlier = [each for each in job.pods if each.rank == pod.rank]
        done = [each for each in earlier if each.completed and not each.struck]
        done = [each for each in done if _attempt(each) == _attempt(pod)]
        require(job.together or not done, "result lost", f"{name} has succeeded before")
        tries = [each for each in [*job.pods, pod] if not each.given_back]
        if job.together:
            again = max(Counter(each.rank for each in tries).values()) - 1
        else:
            # Only the loss of a rank makes all the others run again.
            attempt, lost = int(_attempt(pod) or 0), job.status.get("disruptions", 0)
            require(attempt <= lost, "result lost", f"{name}: attempt {attempt}")
            pods = Counter((each.rank, _attempt(each)) for each in tries)
            again = pods.total() - len(pods)
        require(again <= job.counted, "retry not counted", f"{name}: {job.counted} of {again}")

    # Jobs

    def _job_changed(self, change):
        found = change.latest
        if not change.old:
            job = self.jobs[uid_of(found)] = JobRecord(found)
            if owner_of(found):
                self._check_new_run(job)
            elif self._by_name[name_of(found)]:  # Its dependencies may have expired meanwhile.
                self._deleted_by_user.add(name_of(found))
            self._by_name[name_of(found)].append(job)
            return
        job = self.jobs[uid_of(found)]
        before = JobRecord(job.latest)
        job.latest, job.gone = found, not change.new
        job.edited |= found["spec"] != before.latest["spec"]
        if change.actor in ("user", "collector") and (job.gone or is_deleting(found)):
            self._deleted_by_user.add(name_of(found))
        if job.status != before.status:
            _check_status(before, job)
            _check_time_spent(before, job)
            self._check_counts(before, job)
        if job.status.get("reason") == "DependencyFailed" and not before.ending:
            names = {each["name"] for each in job.policy["runAfter"]}
            failed = any(each.result == "Failed" for name in names for each in self._by_name[name])
            require(
                failed or names & self._deleted_by_user, "result lost", f"a dependency of {job}"
            )

    def _check_counts(self, before, job):
        failures = sum(pod.struck + pod.crashes for pod in job.pods)
        require_counts(job, failures, sum(_has_finished_its_work(pod.latest) for pod in job.pods))

    def _check_new_run(self, job):
        schedule, run = owner_of(job.latest), label(job.latest, labels.RUN)
        for other in self.jobs.values():
            if other is job or owner_of(other.latest) != schedule:
                continue
            require(name_of(other.latest) != name_of(job.latest), "tick run twice", job)
            if self._policies[schedule] != "Allow" and label(other.latest, labels.RUN) != run:
                # A job that has finished may leave pods running.
                over = other.ending or (other.result and not any(pod.live for pod in other.pods))
                require(over, "runs overlap", f"{job} and {other}")


def _check_status(before, job):
    require("+" not in job.ending, "final state changed", f"{job} has both")
    if before.ending:
        fixed = ("conditions", "reason", "completionTime", "retries", "disruptions")
        changed = [name for name in fixed if before.status.get(name) != job.status.get(name)]
        require(not changed, "final state changed", f"{changed} of {job}")
    # A group that restarts has to earn its successes again.
    for name in ["retries", "disruptions", "failed"] + ["succeeded"] * (not job.together):
        require(job.status.get(name, 0) >= before.status.get(name, 0), "result lost", job)


def _check_time_spent(before, job):
    """The totals never fall, and they cover the time from the job's creation to its last change."""
    spent, earlier = job.status.get("timeSpent"), before.status.get("timeSpent", {})
    require(spent, "time unaccounted for", f"{job} has no timeSpent")
    require(all(spent[name] >= earlier[name] for name in earlier), "time unaccounted for", spent)
    created = datetime.fromisoformat(job.latest["metadata"]["creationTimestamp"])
    # An operator whose clock is behind leaves the last change where the one before it put it.
    times = [
        each.status.get("tracking", {}).get("timing", {}).get("since") for each in (before, job)
    ]
    end = max(map(datetime.fromisoformat, filter(None, [*times, job.status.get("completionTime")])))
    total = sum(seconds for name, seconds in spent.items() if name != "redoneSeconds")
    life = max((end - created).total_seconds(), 0)
    adds_up = before.ending or abs(total - life) <= 1.001
    require(adds_up, "time unaccounted for", f"{job}: {spent} in {life} s")


def require_counts(job, failures, successes):
    """The job may count no more than these, which have really happened."""
    require(job.counted <= failures, "counted twice", f"{job}: {job.counted} for {failures}")
    require(job.status.get("succeeded", 0) <= successes, "counted twice", f"{job}: a success")
    require(successes or job.result != "Succeeded", "success from nothing", job)


def _has_finished_its_work(pod):
    if pod["status"]["phase"] != "Succeeded":
        return False
    return pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"] != UNFINISHED


def _replaces_early(job):
    """By default a BatchJob, like a batch/v1 Job, does not wait for a terminating pod."""
    waits = job.together or job.latest["spec"].get("podReplacementPolicy") == "Failed"
    return job.latest["kind"] == "BatchJob" and not waits


def _attempt(pod):
    return pod.latest["metadata"]["annotations"].get(labels.ATTEMPT)


def _is_waiting(pod):
    return any("waiting" in each["state"] for each in pod["status"].get("containerStatuses", []))
