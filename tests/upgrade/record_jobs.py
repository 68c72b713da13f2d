"""Records what this checkout's operator stores, at moments when an upgrade could replace it.

    RECORD_INTO=tests/upgrade/format2 pytest tests/upgrade/record_jobs.py

Each story runs the operator on the real API server up to such a moment. Every job in the
namespace, and everything that a job owns, is then written to `jobs/<story>.json`.
"""

import json
import os
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from muster.api.policy import FailureRule, RunPolicy
from muster.kube.client import Client
from muster.kube.errors import UnreachableError
from tests.support.jobs import (
    after,
    batch_job,
    indexed_job,
    manifest,
    pytorch_job,
    role,
    scheduled_job,
    tf_job,
)
from tests.support.real import eventually
from tests.support.world import JobHandle, name_of

TRAINING_ROLES = {
    "TFJob": {"Chief": 1, "PS": 1, "Worker": 2},
    "PyTorchJob": {"Master": 1, "Worker": 2},
    "XGBoostJob": {"Master": 1, "Worker": 2},
    "JAXJob": {"Worker": 3},
    "PaddleJob": {"Worker": 3},
    "MPIJob": {"Launcher": 1, "Worker": 2},
    "MXJob": {"Scheduler": 1, "Server": 1, "Worker": 2},
}
JOB_KINDS = [*TRAINING_ROLES, "BatchJob"]
OWNED_KINDS = ["Service", "ConfigMap", "ServiceAccount", "Role", "RoleBinding", "Pod"]
OWNERS_FIRST = ["ScheduledJob", *JOB_KINDS, *OWNED_KINDS]


def interrupt_operator(real, refuses, has_got_far_enough):
    """Start the operator, and kill it once it has done all it can without the refused writes."""

    async def intercept(method, path, send):
        if method != "GET" and refuses(method, path):
            raise UnreachableError("the operator dies before this write")
        return await send()

    real.intercept = intercept
    real.start_operator()
    eventually(has_got_far_enough)
    real.stop_operator()


def is_pod_write(_, path):
    return "/pods" in path


def running(kind, real):
    roles = {name: role(count, "OnFailure") for name, count in TRAINING_ROLES[kind].items()}
    mode = {"jobMode": "MXTrain"} if kind == "MXJob" else {}
    job = real.submit(manifest(kind, backoffLimit=3, **roles, **mode))
    real.run_all(job)
    assert job.state == ("Running", "Running")


def running_group(real):
    job = real.submit(pytorch_job(Master=1, Worker=2, restartScope="Group", backoffLimit=2))
    real.run_all(job)
    return job


def group_before_stopping(real):
    """A rank's failure is in the status, but no pod has been deleted yet."""
    job = running_group(real)
    real.stop_operator()
    real.exit(job.pod("worker-0"), code=1)
    interrupt_operator(real, is_pod_write, lambda: job.status.tracking.ended_by)


def group_stopping(real):
    """A rank has failed, and one of its peers has yet to answer SIGTERM."""
    job = running_group(real)
    real.hold_termination(job.pod("worker-1"))
    real.exit(job.pod("worker-0"), code=1)
    assert (job.pods(), job.state) == (["worker-1"], ("Restarting", "Restarting"))


def group_in_retry_delay(real):
    """Two attempts have failed, and the third must wait."""
    job = running_group(real)
    real.exit(job.pod("worker-0"), code=1)
    real.run_all(job)
    real.exit(job.pod("worker-1"), code=1)
    real.stop_operator()
    assert (job.pods(), job.status.retries) == ([], 2)


def running_replicas(real):
    job = real.submit(tf_job(PS=1, Worker=role(2, "ExitCode"), backoffLimit=2))
    real.run_all(job)
    return job


def replica_counted(real):
    """A replica's failure is in the status, but its pod is still there, with the finalizer."""
    job = running_replicas(real)
    real.stop_operator()
    real.exit(job.pod("worker-1"), code=137)
    interrupt_operator(real, is_pod_write, lambda: job.status.retries == 1)


def replica_in_retry_delay(real):
    """A replica has failed twice, and its third pod must wait."""
    job = running_replicas(real)
    for _ in range(2):
        real.run_all(job)
        real.exit(job.pod("worker-1"), code=137)
    real.stop_operator()
    assert (job.pods(), job.status.retries) == (["ps-0", "worker-0"], 2)


def replica_restarted_in_place(real):
    """The kubelet has restarted a container twice: once in an evicted pod, and once in its next."""
    job = real.submit(tf_job(PS=1, Worker=role(2, "OnFailure"), backoffLimit=3))
    real.run_all(job)
    real.exit(job.pod("worker-1"), code=1)
    real.restart_container(job.pod("worker-1"))
    real.evict(job.pod("worker-1"))
    real.run_all(job)
    real.exit(job.pod("worker-1"), code=1)
    real.restart_container(job.pod("worker-1"))
    assert (job.status.retries, job.status.disruptions) == (2, 1)


def remembered_policy(real):
    """The job keeps the operator's defaults, a node to avoid, and a restart that it has had."""
    rule = FailureRule(exit_codes=[1], action="Retry", avoid_node=True)
    real.configure(default_policy=RunPolicy(backoff_limit=1, failure_rules=[rule]))
    job = real.submit(tf_job(PS=1, Worker=role(1, "OnFailure")))
    real.run_all(job)
    real.exit(job.pod("worker-0"), code=1)
    real.run_all(job)
    real.patch("TFJob", "j", {"metadata": {"annotations": {"muster.dev/restart": "once"}}})
    real.until(lambda: len(job.pods(attempt=1)) == 2)
    real.run(*map(job.pod, job.pods()), node="b")
    assert job.status.tracking.avoided_nodes == [real.node_name("a")]


def suspended(real):
    """The job has used one retry, and was suspended in its second attempt."""
    job = running_group(real)
    real.exit(job.pod("worker-0"), code=1)
    real.run_all(job)
    job.suspend()
    assert (job.pods(), job.state) == ([], ("Suspended", "Suspended"))


def indexed(real):
    """Index 0 has succeeded, 1 has failed for good, 2 is on its last try, and 3 ended unseen."""
    job = real.submit(indexed_job(completions=6, parallelism=3, backoffLimitPerIndex=1))
    for name, code in [("0", 0), ("1", 1), ("1-r1", 1), ("2", 1)]:
        real.until(lambda name=name: name in job.pods())
        real.run_all(job)
        real.exit(job.pod(name), code=code)
    real.until(lambda: "2-r1" in job.pods())
    real.run_all(job)
    real.stop_operator()
    real.exit(job.pod("3"))
    assert job.pods(phase="Running") == ["2-r1", "4"]


def indexed_packed(real):
    """Of the first 596 indexes, the even ones have succeeded and the odd ones have failed."""
    job = real.submit(indexed_job(completions=600, parallelism=50, backoffLimitPerIndex=0))
    while due := [pod for name, pod in job.owned("Pod").items() if int(name) < 596]:
        with real.one_step():
            real.run(*due)
            for pod in due:
                real.exit(pod, code=int(name_of(pod)[-1]) % 2)
        for pod in due:  # Kubernetes' collector of ended pods would do the same.
            real.delete("Pod", name_of(pod))
        real.settle()
    job.edit(parallelism=2)
    real.run_all(job)
    assert job.pods() == ["596", "597"]


def work_queue(real):
    """One worker has been retried, and another has found the queue empty."""
    job = real.submit(batch_job(parallelism=3))
    real.run_all(job)
    real.exit(job.pod("1"), code=1)
    real.run_all(job)
    real.exit(job.pod("0"))
    assert job.pods(phase="Running") == ["1-r1", "2"]


def chain(real):
    """`train` waits for `fetch`, which has succeeded and been deleted, and for `clean`."""
    fetch, clean = real.submit(after("fetch")), real.submit(after("clean"))
    train = real.submit(after("train", "fetch", "clean"))
    real.submit(after("alarm", {"name": "train", "when": "Failed"}))
    real.run_all(fetch)
    real.run_all(clean)
    real.exit(fetch.pod("0"))
    real.delete("BatchJob", "fetch")
    real.until(lambda: not fetch.pods())
    assert [each.result for each in train.status.dependencies] == ["Succeeded", ""]


def schedule(real):
    """The run of one tick is active, and the run of the next has only one of its two jobs."""

    def names():
        return sorted(map(name_of, real.list("BatchJob")))

    real.stop_operator()
    created = real.create(scheduled_job(after("a"), after("b", "a")))
    born = datetime.fromisoformat(created["metadata"]["creationTimestamp"])
    real.frozen_time = born.replace(second=30) + timedelta(minutes=1)
    real.start_operator()
    real.until(lambda: len(names()) == 2)
    first = real.get("BatchJob", names()[0])["metadata"]
    real.run_all(JobHandle(real, "BatchJob", first["name"], first["uid"]))

    real.stop_operator()
    real.frozen_time += timedelta(minutes=1)
    creations = []

    def is_second_creation(method, path):
        if is_creation := method == "POST" and path.endswith("/batchjobs"):
            creations.append(path)
        return is_creation and len(creations) > 1

    interrupt_operator(real, is_second_creation, lambda: len(creations) > 1 and len(names()) == 3)


def finished(real):
    """Every attempt has failed, and the logs of each failure are saved."""
    job = running_group(real)
    for attempt in range(3):
        real.until(lambda attempt=attempt: job.pods(attempt))
        real.run_all(job)
        real.exit(job.pod("worker-0"), code=1, log="RuntimeError: the loss is NaN")
    assert job.state == ("Failed", "BackoffLimitExceeded")


STORIES = {f"running_{kind.lower()}": partial(running, kind) for kind in TRAINING_ROLES} | {
    story.__name__: story
    for story in (
        group_before_stopping,
        group_stopping,
        group_in_retry_delay,
        replica_counted,
        replica_in_retry_delay,
        replica_restarted_in_place,
        remembered_policy,
        suspended,
        indexed,
        indexed_packed,
        work_queue,
        chain,
        schedule,
        finished,
    )
}


@pytest.fixture(autouse=True)
def _pods_have_logs(monkeypatch):
    """The tests' cluster has no kubelet to serve logs, so each one read gets the next number."""
    served = []

    async def log(self, namespace, pod, query):
        served.append(pod)
        yield f"log {len(served)}, of {pod}\n".encode()

    monkeypatch.setattr(Client, "log", log)


@pytest.mark.parametrize("name", STORIES)
def test_record(real, name):
    STORIES[name](real)
    real.stop_operator()
    objects = [
        {"apiVersion": real.resources[kind].api_version, "kind": kind} | each
        for kind in OWNERS_FIRST
        for each in real.list(kind)
        if kind not in OWNED_KINDS or "ownerReferences" in each["metadata"]
    ]
    for each in objects:
        each["metadata"].pop("managedFields", None)
    recording = {"time": real.now().isoformat(), "namespace": real.namespace, "objects": objects}
    path = Path(os.environ["RECORD_INTO"], "jobs", f"{name}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x") as file:
        print(json.dumps(recording, indent=1), file=file)
