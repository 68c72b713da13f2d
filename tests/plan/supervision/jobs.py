"""The job that the stories of supervision are about."""

from functools import partial

from tests.support.jobs import pytorch_job, role

RANKS = ["master-0", "worker-0", "worker-1"]

trains = partial(role, command=["python", "train.py"])


def trainer(**changes):
    fields = {"Master": trains(), "Worker": trains(2), "restartScope": "Group", "supervise": True}
    return pytorch_job(**fields | changes)


def running(world, **changes):
    job = world.submit(trainer(**changes))
    for name, node in zip(job.pods(), "abc", strict=False):
        world.run(job.pod(name), node=node)
    return job


def all_at(attempt):
    return dict.fromkeys(RANKS, attempt)


def new_pods(job, before):
    return [name for name, uid in job.uids().items() if uid != before[name]]


def charges(job):
    return job.status.retries, job.status.disruptions
