"""The commands on jobs in Kueue's queues, whether Muster or Kueue's integration queues them."""

import re

import pytest

from muster.api import kueue
from muster.install import rbac
from muster.install.kind_choice import EVERY_KIND
from tests.support.access import grant, new_token, write_kubeconfig
from tests.support.command import Command, write
from tests.support.in_process import cli
from tests.support.jobs import after, pytorch_job
from tests.support.kueue.administrator import cpus, queued
from tests.support.kueue.setups import AS_SHIPPED, INTEGRATIONS_ON
from tests.support.world import JobHandle


@pytest.fixture(params=[AS_SHIPPED, INTEGRATIONS_ON], ids=["as_shipped", "integrations_on"])
def kueue_setup(request):
    return request.param


@pytest.fixture
def world(real_with_kueue):
    real_with_kueue.flavor = real_with_kueue.kueue.add_flavor("a", nodeLabels={"pool": "a"})
    real_with_kueue.kueue.add_queue(flavors={real_with_kueue.flavor: {"cpu": 2}})
    return real_with_kueue


def muster(world, *arguments, kubeconfig=None):
    result = cli(*arguments, "--kubeconfig", kubeconfig or world.kubeconfig, "-n", world.namespace)
    world.settle()
    return result.text


def submit(world, name, workers=2, queue="team", **policy):
    return world.submit(queued(pytorch_job(name, Worker=cpus(workers), **policy), queue))


def admitted(world, name):
    job = submit(world, name)
    world.until(lambda: len(job.pods()) == 2)
    world.run_all(job)
    return job


def until_it_waits_for(world, job, words):
    world.until(lambda: job.status.reason == "Queued" and words in job.status.message)


def test_list_and_why_give_the_queue_and_the_cause_of_each_wait(world):
    world.submit(after("a"))
    assert "QUEUE" not in muster(world, "list")
    admitted(world, "first")
    until_it_waits_for(world, submit(world, "busy"), "insufficient unused quota")
    until_it_waits_for(world, submit(world, "huge", workers=3), "insufficient quota")
    lost = submit(world, "lost", workers=1, queue="taem")
    until_it_waits_for(world, lost, "LocalQueue taem")

    listed = muster(world, "list")
    assert re.match("NAME +KIND +STATE +REASON +READY +RETRIES +AGE +QUEUE\n", listed)
    assert re.search(r"^a .* -$", listed, re.MULTILINE)
    assert re.search(r"^busy .* Queued .* team$", listed, re.MULTILINE)
    assert re.search(r"^busy: in the queue team: .*unused quota", listed, re.MULTILINE)
    assert re.search(r"^busy .* team +in the .*unused", muster(world, "list", "-o", "wide"), re.M)

    maintainer = "Kueue's own integration" if world.kueue.handles("PyTorchJob") else "Muster"
    page = muster(world, "why", "busy")
    assert re.match(r"PyTorchJob busy is waiting \(Queued\): in the queue team: .*unused", page)
    for part in (f"maintained by {maintainer}", "in use by pytorchjob/first,", "wait for quota"):
        assert part in page
    assert f"`kubectl describe clusterqueue {world.kueue.named('team')}`" in page
    assert f"flavors   {world.flavor}" in muster(world, "why", "first")
    assert "waiting will not help" in muster(world, "why", "huge")

    page = muster(world, "why", "lost")
    assert f"kubectl label --overwrite pytorchjob lost {kueue.QUEUE}=QUEUE" in page
    assert "did you mean team?" in page
    world.patch(lost.kind, lost.name, {"metadata": {"labels": {kueue.QUEUE: "team"}}})
    until_it_waits_for(world, lost, "insufficient unused quota")


def test_a_suspended_job_gives_its_quota_back_and_queues_again_when_resumed(world):
    first, second = admitted(world, "first"), submit(world, "second")
    until_it_waits_for(world, second, "unused quota")
    assert "nothing to restart" in muster(world, "restart", "second")
    assert "was not suspended" in muster(world, "resume", "second")

    assert muster(world, "suspend", "first") == "pytorchjob/first suspended\n"
    world.until(lambda: second.pods() and not first.pods() and not world.kueue.has_quota(first))
    assert "is suspended already" in muster(world, "suspend", "first")
    assert "muster resume first" in muster(world, "why", "first")

    assert muster(world, "resume", "first") == "pytorchjob/first resumed\n"
    until_it_waits_for(world, first, "unused quota")
    assert first.pods() == []


def test_a_deactivated_workload_is_resumed_and_a_restart_keeps_the_quota(world):
    job = admitted(world, "j")
    world.kueue.set_active(job, False)
    world.until(lambda: not job.pods() and not world.kueue.has_quota(job))
    assert "muster resume j" in muster(world, "why", "j")

    assert muster(world, "resume", "j") == "pytorchjob/j resumed\n"
    world.until(lambda: len(job.pods()) == 2)
    world.run_all(job)
    attempt, reserved = job.status.tracking.attempt, world.kueue.condition(job, "QuotaReserved")
    muster(world, "restart", "j")
    world.until(lambda: len(job.pods(attempt=attempt + 1)) == 2)
    assert world.kueue.condition(job, "QuotaReserved") == reserved


def test_suspending_and_resuming_a_dependent_never_lets_it_take_quota_early(world):
    dependency, job = world.submit(after("a")), submit(world, "j", runAfter=[{"name": "a"}])

    def is_held():
        workload = world.kueue.workload(job)
        return not world.kueue.handles(job.kind) or (workload and not workload["spec"]["active"])

    world.until(is_held)
    assert muster(world, "suspend", "j") == "pytorchjob/j suspended\n"
    world.stop_operator()
    assert muster(world, "resume", "j") == "pytorchjob/j resumed\n"
    assert is_held()

    world.start_operator()
    muster(world, "suspend", "j")
    world.run_all(dependency)
    world.exit(dependency.pod("0"))
    world.until(lambda: job.status.tracking.dependencies_met)
    assert is_held()
    muster(world, "resume", "j")
    world.until(job.pods)


def test_a_rerun_has_the_templates_that_were_submitted(world):
    marks = {"labels": {f"{kueue.GROUP}/of-the-user": "kept"}}
    job = world.submit(queued(pytorch_job(Worker=cpus(1, metadata=marks))))
    world.until(job.pods)
    assert job.pod("worker-0")["spec"]["nodeSelector"] == {"pool": "a"}
    world.run_all(job)
    world.exit(job.pod("worker-0"))
    world.kueue.edit_queue(stopPolicy="Hold")

    muster(world, "rerun", "j")

    stored = world.get(job.kind, "j-r1")
    template = stored["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]
    assert ("nodeSelector" in template["spec"], template["metadata"]["labels"]) == (
        False,
        marks["labels"],
    )
    copy = JobHandle(world, job.kind, "j-r1", stored["metadata"]["uid"])
    until_it_waits_for(world, copy, "is inactive")
    assert "admits nothing at present" in muster(world, "why", "j-r1")


def test_an_editor_can_suspend_a_job_unless_that_takes_a_change_to_its_workload(world, tmp_path):
    token, user = new_token(world, "editor")
    for permission in rbac.to_edit(EVERY_KIND)[:4]:
        grant(world, user, dict.fromkeys(permission.resources.split(), permission.verbs))
    grant(world, user, {"pods": "list"})
    editor = write_kubeconfig(tmp_path / "editor", world.config, user={"token": token})
    admitted(world, "j")

    assert "maintained by" in muster(world, "why", "j", kubeconfig=editor)
    expected = "only its Workload can hold" if world.kueue.handles("PyTorchJob") else "j suspended"
    assert expected in muster(world, "suspend", "j", kubeconfig=editor)


def test_submit_gates_a_chain_that_a_default_queue_may_label(world, tmp_path):
    world.kueue.add_queue("default", cpu=2)
    later = pytorch_job("later", Worker=cpus(), runAfter=[{"name": "absent"}])

    muster(world, "submit", write(tmp_path / "jobs.yaml", later, pytorch_job("now", Worker=1)))

    marks = [
        world.get("PyTorchJob", name)["metadata"].get("annotations") for name in ("later", "now")
    ]
    assert marks == [{kueue.ADMISSION_GATES: kueue.OUR_GATE}, None]


@pytest.mark.parametrize("kueue_setup", [AS_SHIPPED], ids=["as_shipped"])
def test_a_watch_has_the_queue_column_before_any_job_is_queued_and_wait_gives_the_cause(world):
    there = "--kubeconfig", world.kubeconfig, "-n", world.namespace
    with Command("list", "--watch", *there) as listing:
        listing.until("^NAME .* QUEUE$")
        until_it_waits_for(world, submit(world, "j", workers=3), "insufficient quota")
        listing.until("^j .* Queued .* team$")
    with Command("wait", "j", *there) as waiting:
        waiting.until("^muster: pytorchjob/j Queued: in the queue team: .*insufficient quota")
