"""The operator with a view that lags, and with writes whose answers are lost."""

import asyncio

import msgspec

from muster.controller.reconciler import ObjectKey
from muster.kube.errors import UnreachableError
from tests.support.jobs import pytorch_job, role, tf_job


def creates(world):
    return [path for method, path in world.writes if method == "POST" and path.endswith("/pods")]


def rewind(world, kind, earlier):
    """Put an earlier state of an object back in the operator's cache, and have it look."""

    async def do():
        informer, name = world.operator.cache.informers[kind], earlier["metadata"]["name"]
        informer._versions[world.namespace, name] = "0"
        informer.assume(msgspec.Raw(msgspec.json.encode(earlier)))
        world.operator.queue.add(ObjectKey("TFJob", world.namespace, "j"))

    world.call(do())


def test_a_finished_job_causes_no_further_writes(real):
    job = real.submit(tf_job(Chief=1, PS=1))
    real.run_all(job)
    real.exit(job.pod("chief-0"))
    real.writes.clear()

    real.patch("TFJob", "j", {"metadata": {"labels": {"seen": "yes"}}})
    real.exit(job.pod("ps-0"), code=1)
    real.restart_operator()
    assert real.writes == []


def test_a_running_job_causes_no_writes_while_nothing_changes(real):
    job = real.submit(pytorch_job(Master=1, Worker=2))
    real.run_all(job)
    real.writes.clear()
    real.restart_operator()
    assert real.writes == []


def test_each_pod_is_created_with_one_call_and_its_events_are_combined(real):
    job = real.submit(tf_job(Worker=40))
    assert len(creates(real)) == 40
    real.until(lambda: len(real.events(job).get("SuccessfulCreatePod", [])) == 40)
    reasons = [event["reason"] for event in real.list("Event")]
    assert sorted(reasons) == ["SuccessfulCreatePod", "SuccessfulCreateService"]
    assert {event["source"]["component"] for event in real.list("Event")} == {"tfjob-controller"}


def test_a_stale_job_does_not_start_a_finished_one_again(real):
    job = real.submit(tf_job(Worker=1, cleanPodPolicy="All"))
    as_new = job.stored
    real.run_all(job)
    real.exit(job.pod("worker-0"))

    rewind(real, "TFJob", as_new)
    real.settle()
    assert len(creates(real)) == 1
    assert job.state == ("Succeeded", "Completed")


def test_a_failed_pod_that_shows_up_again_is_not_counted_again(real):
    job = real.submit(tf_job(Worker=role(1, "ExitCode")))
    real.run_all(job)
    with real.operator_down():
        real.exit(job.pod("worker-0"), code=137)
        as_failed = job.pod("worker-0")
    replacement = job.uids()

    rewind(real, "Pod", as_failed)
    real.settle()
    assert (job.status.retries, job.uids()) == (1, replacement)
    assert real.tracked_pods() == ["j-worker-0"]


def test_a_job_survives_losing_the_answer_to_every_other_write(real):
    async def lose_answers(method, path, send):
        answer = await send()
        if method != "GET" and len(real.writes) % 2:
            raise UnreachableError("the connection was reset")
        return answer

    real.intercept = lose_answers
    job = real.submit(pytorch_job(Master=1, Worker=1, restartScope="Group"))
    real.run_all(job)
    real.exit(job.pod("worker-0"), code=1)
    real.run_all(job)
    real.exit(job.pod("master-0"))

    assert (job.state, job.status.retries) == (("Succeeded", "Completed"), 1)
    assert len(creates(real)) == 4
    assert real.tracked_pods() == []


def test_no_pod_loses_its_finalizer_until_its_result_is_written(real):
    job = real.submit(tf_job(Worker=1))
    real.run_all(job)
    tries = []

    async def refuse_status(method, path, send):
        if path.endswith("/status"):
            tries.append(real.writes[-1])
            raise UnreachableError("the connection was reset")
        return await send()

    real.intercept = refuse_status
    with real.one_step():
        real.exit(job.pod("worker-0"))
        real.delete_pod(job.pod("worker-0"))
        real.until(lambda: len(tries) > 2)
        assert real.tracked_pods() == ["j-worker-0"]
        real.intercept = None
    assert (job.state, job.pods()) == (("Succeeded", "Completed"), [])


def test_a_deletion_is_noticed_even_if_the_pod_is_over_before_the_next_reconcile(real):
    job = real.submit(pytorch_job(Master=1))
    real.run_all(job)
    old, busy, free = job.pod("master-0"), [], asyncio.Event()

    async def keep_busy(method, path, send):
        busy.append(path)
        await free.wait()
        return await send()

    async def set_free():
        free.set()

    real.intercept = keep_busy
    with real.one_step():
        real.delete("Service", "j-master-0")
        real.until(lambda: busy)
        real.delete_pod(old)
        real.exit(old, code=0, ago=1)
        real.delete_pod(old, force=True)
        cached = real.operator.cache.informers["Pod"]
        real.until(lambda: cached.get(real.namespace, "j-master-0").force_deleted)
        real.call(set_free())
    assert (job.state[0], job.status.disruptions) == ("Restarting", 1)


def test_a_job_whose_status_is_garbled_holds_up_no_other(real):
    broken = real.submit(tf_job("broken", Worker=1))
    with real.one_step():
        garbled = {"tracking": {"roles": {"worker": {"succeeded": "9-1"}}}}
        real.patch("TFJob", broken.name, {"status": garbled}, "status")
        healthy = real.submit(tf_job("healthy", Worker=1))
        real.until(healthy.pods)
        real.delete("TFJob", broken.name)
    real.until(lambda: broken.pods() == [])
