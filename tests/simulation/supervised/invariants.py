"""What must hold of supervised jobs, judged from the store's history and the commands that ran."""

from dataclasses import dataclass

from muster.api import labels
from tests.simulation.invariants import Auditor, require, require_counts
from tests.support.store import has_ended, is_deleting, name_of, owner_of, uid_of


@dataclass(eq=False)
class Run:
    """One run of a pod's command, as its node saw it."""

    pod: dict
    attempt: int
    is_alive: bool = True
    """True until the command has exited, and so have the processes that it left behind."""
    was_told_to_stop: bool = False
    has_failed: bool = False
    has_finished_its_work: bool = False

    def __str__(self):
        return f"{name_of(self.pod)} {uid_of(self.pod)} in attempt {self.attempt}"


class SupervisedAuditor(Auditor):
    def __init__(self, **options):
        super().__init__(**options)
        self.runs = []
        self._disrupted = set()
        """The pods that a user or a node has ended, or may have."""

    def command_starts(self, run):
        """Go through the store's history first."""
        job, rank = self.jobs[owner_of(run.pod)], self.pods[uid_of(run.pod)].rank
        require(run.attempt <= _attempt(job), "attempt not stored", run)
        for other in self._runs_of(job) if job.together else ():
            record, both = self.pods[uid_of(other.pod)], f"{run} and {other}"
            overlaps = other.is_alive and record.live and other.attempt != run.attempt
            require(not overlaps, "attempts overlap", both)
            if (record.rank, other.attempt) == (rank, run.attempt):
                require(_gave_up_on_a_peer(job, other), "rank run twice", both)
        self.runs.append(run)

    def _runs_of(self, job):
        return [run for run in self.runs if owner_of(run.pod) == uid_of(job.latest)]

    def _pod_changed(self, change):
        super()._pod_changed(change)
        pod = change.latest
        by_user = change.actor == "user" and is_deleting(pod)
        if by_user or any(
            c["type"] == "DisruptionTarget" for c in pod["status"].get("conditions", [])
        ):
            self._disrupted.add(uid_of(pod))

    def _node_changed(self, node):
        super()._node_changed(node)
        for uid, record in self.pods.items():
            there = record.latest["spec"].get("nodeName") == name_of(node)
            if there and not has_ended(record.latest) and not self._node_is_ready[name_of(node)]:
                self._disrupted.add(uid)

    def _is_of_another_attempt(self, other, pod):
        """A group's pods outlive their attempts, so `command_starts` checks its commands."""
        together = self.jobs[owner_of(pod.latest)].together
        return not together and super()._is_of_another_attempt(other, pod)

    def _check_retry_is_counted(self, job, pod):
        if not (job.together or _was_restarted_by_user(job)):
            super()._check_retry_is_counted(job, pod)

    def _check_counts(self, before, job):
        """An exit that was ordered is in neither count."""
        runs = self._runs_of(job)
        failures = sum(run.has_failed for run in runs)
        failures += sum(uid_of(pod.latest) in self._disrupted for pod in job.pods)
        require_counts(job, failures, sum(run.has_finished_its_work for run in runs))
        if job.together and _attempt(job) > _attempt(before):
            _check_charge(before, job)


def _check_charge(before, job):
    """The write that begins a group's next attempt also counts the failure that ended the last."""
    if before.status.get("tracking", {}).get("endedBy") and not job.edited:
        require(job.counted > before.counted, "retry not counted", job)
    retries = job.status.get("retries", 0) - before.status.get("retries", 0)
    require(retries <= 1, "counted twice", f"{job}: {retries} retries for one attempt")


def _gave_up_on_a_peer(job, run):
    """Until its ranks have all met, a group replaces such a rank alone, supervised or not."""
    return not run.is_alive and any(
        (each["pod"], each.get("attempt", 0)) == (name_of(run.pod), run.attempt)
        and each.get("detail", "").endswith("was not running")
        for each in job.status.get("failures", [])
    )


def _attempt(job):
    return job.status.get("tracking", {}).get("attempt", 0)


def _was_restarted_by_user(job):
    return labels.RESTART in job.latest["metadata"].get("annotations", {})
