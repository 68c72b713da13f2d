"""The steps of a story about Kueue. The real Kueue acts in its own time, so each of them waits."""

from tests.support.jobs import pytorch_job
from tests.support.kueue.administrator import cpus, queued
from tests.support.store import has_ended, is_deleting


def trainer(name="j", workers=2, restart=None, priority=None, **fields):
    """Return a job in the queue `team`, with workers of one CPU each."""
    return queued(pytorch_job(name, Worker=cpus(workers, restart), **fields), priority=priority)


def live_pods(job):
    return sorted(name for name, pod in job.owned("Pod").items() if not has_ended(pod))


def new_pods(job):
    pods = job.owned("Pod").items()
    return sorted(
        n for n, pod in pods if pod["status"]["phase"] == "Pending" and not is_deleting(pod)
    )


def waits(job, reason, *words):
    """Wait until the job has no live pod, and has this reason with these words in its message."""

    def outlook():
        status = job.status
        return status.reason == reason and all(each in status.message for each in words)

    until(job, lambda: outlook() and not live_pods(job))


def waits_for_quota(job):
    waits(job, "Queued", "insufficient", "cpu")
    assert not job.world.kueue.has_quota(job)


def gets_pods(job, count=1):
    """Wait until the job has at least this many pods that have yet to start, and return them."""
    until(job, lambda: len(new_pods(job)) >= count)
    return [job.pod(name) for name in new_pods(job)]


def runs(job, count=1):
    """Wait for the job to be admitted, and start its pods."""
    gets_pods(job, count)
    job.world.run_all(job)
    until(job, lambda: job.state[0] == "Running")
    return job


def succeeds(job):
    """Let the job's pods exit, and wait until it has succeeded and its quota is free."""
    with job.world.one_step():
        job.world.exit(*map(job.pod, live_pods(job)))
    until(job, lambda: job.state[0] == "Succeeded" and job.world.kueue.holds(job, "Finished"))


def charges(job):
    status = job.status
    return status.retries, status.disruptions, len(status.failures)


def until(job, condition):
    """If the condition never comes true, the error describes the job and its Workload."""
    try:
        job.world.until(condition)
    except BaseException as error:
        workload = job.world.kueue.workload(job) or {}
        error.add_note(f"{job.name} is {job.state}, with {job.pods()}: {job.status.message}")
        for each in workload.get("status", {}).get("conditions", []):
            error.add_note("Workload: {type}={status} ({reason}): {message}".format(**each))
        raise
