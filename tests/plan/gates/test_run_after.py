"""Chains of jobs, which wait for each other through `runAfter`."""

from dataclasses import replace
from datetime import timedelta

import pytest

from muster.api import kueue
from muster.controller.options import KindName
from muster.kube.errors import UnreachableError
from muster.kube.resources import CRDS, Resource
from tests.support.access import grant
from tests.support.jobs import after, env, kubernetes_job, role, tf_job
from tests.support.real import OPERATOR
from tests.support.waiting import eventually

WAITING = ("Created", "WaitingForDependency")


def end(world, job, code=0):
    world.run_all(job)
    world.exit(*map(job.pod, job.pods()), code=code)


def test_a_job_creates_nothing_and_no_clock_runs_until_its_dependency_succeeds(world):
    train = world.submit(
        tf_job("train", Worker=2, runAfter=[{"name": "a"}], activeDeadlineSeconds=0)
    )
    assert (train.state, train.status.message) == (WAITING, "waiting for a; a does not exist")

    a = world.submit(after("a"))
    assert train.status.message == "waiting for BatchJob/a"
    assert (train.pods(), train.services(), train.status.start_time) == ([], [], None)

    train.edit(runPolicy={"activeDeadlineSeconds": None})
    end(world, a)
    assert train.pods() == ["worker-0", "worker-1"]
    assert train.event("DependenciesMet")


@pytest.mark.parametrize("submitted", ["before", "after"])
def test_a_failure_ends_the_chain_and_each_names_where_it_began(world, submitted):
    a = world.submit(after("a"))
    if submitted == "after":
        end(world, a, code=1)
    c, b = world.submit(after("c", "b")), world.submit(after("b", "a"))
    handler = world.submit(after("handler", {"name": "c", "when": "Failed"}))
    if submitted == "before":
        end(world, a, code=1)

    assert b.state == c.state == ("Failed", "DependencyFailed")
    assert b.status.message == "BatchJob/a failed"
    assert c.status.message == "BatchJob/b failed; it began with BatchJob/a"
    assert env(handler.pod("0")) == {"MUSTER_FAILED_JOB": "a"}


def test_a_handler_that_is_not_needed_is_skipped_with_what_waits_for_its_success(world):
    page = world.submit(after("page", "handler"))
    tidy = world.submit(after("tidy", {"name": "handler", "when": "Finished"}))
    handler = world.submit(after("handler", {"name": "a", "when": "Failed"}))
    end(world, world.submit(after("a")))

    assert handler.state == page.state == ("Succeeded", "Skipped")
    assert (handler.pods(), page.pods(), env(tidy.pod("0"))) == ([], [], {})


def test_a_ttl_of_zero_waits_for_every_copy_even_across_a_restart(world):
    a = world.submit(after("a", ttlSecondsAfterFinished=0))
    b = world.submit(tf_job("b", Worker=1, runAfter=[{"name": "a"}, {"name": "late"}]))
    world.run_all(a)
    with world.operator_down():
        world.exit(a.pod("0"))
        c = world.submit(after("c", "a"))
    world.until(lambda: a.stored is None)

    end(world, world.submit(after("late")))
    assert (b.pods(), c.pods()) == (["worker-0"], ["0"])


@pytest.mark.parametrize("watched", [True, False])
def test_a_dependency_that_is_deleted_unfinished_is_not_its_namesake(world, watched):
    world.submit(after("a"))
    b = world.submit(after("b", "a"))
    if not watched:
        world.stop_operator()
    world.delete("BatchJob", "a")
    world.submit(after("a", completions=0))
    world.restart_operator()
    assert b.state == ("Failed", "DependencyFailed")
    assert "was deleted" in b.status.message


def test_an_evicted_worker_that_exits_0_does_not_release_the_dependent(world):
    a = world.submit(tf_job("a", Worker=1, restartScope="Group"))
    b = world.submit(after("b", "a"))
    world.run_all(a)
    world.hold_termination(pod := a.pod("worker-0"))
    world.evict(pod)
    world.exit(pod)
    world.finish_termination(pod)
    assert (a.pods(attempt=1), b.state) == (["worker-0"], WAITING)


def test_a_cycle_fails_with_its_path(world):
    a, c = world.submit(after("a", "b")), world.submit(after("c", "a"))
    b, loop = world.submit(after("b", "a")), world.submit(after("loop", "loop"))

    assert a.state == b.state == loop.state == ("Failed", "DependencyCycle")
    assert a.status.message.endswith("BatchJob/a -> BatchJob/b -> BatchJob/a")
    assert c.state == ("Failed", "DependencyFailed")


def test_what_cannot_be_found_is_waited_for_and_can_be_mended(world):
    world.submit(tf_job("twin", Worker=1))
    world.submit(after("twin", completions=0))
    odd = [{"name": "x", "kind": "JobSet"}, {"name": "y", "cluster": "mars"}]
    job = world.submit(after("j", "twin", *odd))
    assert job.state == WAITING
    for words in ("a BatchJob and a TFJob", "--dependency-kind", "--remote-cluster named mars"):
        assert words in job.status.message

    job.edit(runPolicy={"runAfter": [{"name": "twin", "kind": "BatchJob"}]})
    assert job.pods() == ["0"]


def test_the_last_state_of_a_kubernetes_job_counts_when_it_is_deleted_at_once(real):
    b = real.submit(after("b", "export"))
    real.create(kubernetes_job("export", completions=1))
    real.until(lambda: b.status.dependencies)
    [pod] = eventually(lambda: real.list("Pod"))
    real.intercept = refuse_writes
    with real.one_step():
        real.run(pod)
        real.exit(pod)
        eventually(lambda: real.get("Job", "export")["status"].get("completionTime"))
        real.delete("Job", "export")
        real.intercept = None

    assert real.until(b.pods) == ["0"]
    assert not real.operator.dependencies.watches.active


async def refuse_writes(method, path, send):
    if method != "GET":
        raise UnreachableError("not now")
    return await send()


def test_a_listed_kind_of_another_system_is_waited_for(real):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "JobSet", "plural": "jobsets"}
    spec = {"group": "example.org", "scope": "Namespaced", "names": names, "versions": [version]}
    real.call(
        real.client.create(CRDS, None, {"metadata": {"name": "jobsets.example.org"}, "spec": spec})
    )
    real.resources["JobSet"] = Resource("example.org/v1", "JobSet", "jobsets")
    grant(real, OPERATOR, {"jobsets.example.org": "get list watch"})
    real.options = replace(real.options, dependency_kinds=(KindName("example.org", "JobSet"),))
    real.restart_operator()
    head = {"apiVersion": "example.org/v1", "kind": "JobSet"}
    real.create(head | {"metadata": {"name": "set"}, "status": {"conditions": [7, {}]}})
    job = real.submit(after("j", "set"))
    real.until(lambda: job.status.message == "waiting for JobSet/set")

    real.patch(
        "JobSet", "set", {"status": {"conditions": [{"type": "Completed", "status": "True"}]}}
    )
    assert real.until(job.pods) == ["0"]


def queued(name, gates=None, **policy):
    annotations = {kueue.ADMISSION_GATES: gates} if gates else {}
    metadata = {"labels": {kueue.QUEUE: "q"}, "annotations": annotations}
    return tf_job(
        name, Worker=1, metadata=metadata, suspend=True, runAfter=[{"name": "a"}], **policy
    )


def test_kueues_gate_opens_when_the_dependencies_hold(world):
    job = world.submit(queued("gated", "example.org/budget, muster.dev/run-after"))
    assert job.state == ("Suspended", "WaitingForDependency")

    end(world, world.submit(after("a")))
    assert job.stored["metadata"]["annotations"] == {kueue.ADMISSION_GATES: "example.org/budget"}
    job.resume()
    assert job.pods() == ["worker-0"]


def test_a_job_that_ends_while_kueue_holds_it_gets_its_ttl(world):
    job = world.submit(queued("gated", "muster.dev/run-after", ttlSecondsAfterFinished=0))
    end(world, world.submit(after("a")), code=1)
    assert job.stored is None


def test_a_chain_of_200_and_a_fan_in_of_200_are_woken_by_events(real):
    """The resync is ten minutes away and a waiting job sets no timer, so only events can do it."""
    names = [f"step-{number}" for number in range(200)]
    with real.one_step():
        last = real.submit(after("last", *names))
        for earlier, name in zip(["first", *names], names, strict=False):
            real.create(after(name, {"name": earlier, "kind": "BatchJob"}, completions=0))
    assert not real.operator.queue._timers

    real.create(after("first", completions=0))
    eventually(last.pods, seconds=200)
    assert [each.result for each in last.status.dependencies] == ["Succeeded"] * 200


def test_a_job_after_an_ended_cycle_is_not_in_a_cycle(real):
    a, _ = real.submit(after("a", "b")), real.submit(after("b", "a"))
    assert a.state == ("Failed", "DependencyCycle")
    eventually(lambda: real.now() > a.status.completion_time + timedelta(seconds=1))
    real.delete("BatchJob", "b")
    b = real.submit(after("b", {"name": "a", "when": "Finished"}))
    assert b.pods() == ["0"]


def test_a_dependent_waits_through_every_retry_of_its_dependency(paper):
    train = paper.submit(tf_job("train", Worker=role(1, "ExitCode")))
    report = paper.submit(after("report", "train"))
    for _ in range(8):
        paper.until(train.pods)
        end(paper, train, code=137)
        assert (report.state, report.pods()) == (WAITING, [])

    paper.until(train.pods)
    end(paper, train)
    assert (train.status.retries, report.pods()) == (8, ["0"])


def test_each_deadline_in_a_chain_counts_from_its_own_jobs_start(paper):
    hour = {"activeDeadlineSeconds": 3600}
    a, b = paper.submit(after("a", **hour)), paper.submit(after("b", "a", **hour))
    alarm = paper.submit(after("alarm", {"name": "b", "when": "Failed"}))
    paper.pass_time(3599)
    end(paper, a)
    paper.run_all(b)

    paper.pass_time(3599)
    assert (b.state, alarm.state) == (("Running", "Running"), WAITING)
    paper.pass_time(1)
    assert b.state == ("Failed", "DeadlineExceeded")
    assert env(alarm.pod("0")) == {"MUSTER_FAILED_JOB": "b"}


def test_a_result_outlives_its_job_for_as_long_as_the_dependent_waits(paper):
    a = paper.submit(after("a", ttlSecondsAfterFinished=60))
    b = paper.submit(after("b", "a", "next-week"))
    end(paper, a)
    paper.pass_time(timedelta(weeks=1).total_seconds())
    paper.restart_operator()
    assert (a.stored, b.state) == (None, WAITING)

    end(paper, paper.submit(after("next-week")))
    assert b.pods() == ["0"]
