"""Which of a pod's containers decides its result, and what that container's end means."""

import pytest

from tests.support.jobs import batch_job, mpi_job, pytorch_job, role, tf_job

FAIL_ON_42 = [{"exitCodes": [42], "action": "Fail"}]
PROXY = {"name": "proxy", "image": "proxy:1"}


def ended(name, code, reason="Error"):
    state = {"terminated": {"exitCode": code, "reason": reason}}
    return {"name": name, "state": state, "image": "", "imageID": "", "ready": False}


@pytest.mark.parametrize("main_is_reported_as_ended", [False, True])
@pytest.mark.parametrize("scope", ["Replica", "Group"])
def test_a_failed_init_container_is_blamed_and_not_the_sidecar_that_was_killed_for_it(
    paper, scope, main_is_reported_as_ended
):
    steps = [PROXY | {"restartPolicy": "Always"}, {"name": "fetch", "image": "fetch:1"}]
    worker = role(1, "OnFailure", pod={"initContainers": steps})
    job = paper.submit(tf_job(Worker=worker, failureRules=FAIL_ON_42, restartScope=scope))
    paper.hold_in(pod := job.pod("worker-0"), "PodInitializing")

    status = {"initContainerStatuses": [ended("proxy", 137), ended("fetch", 42)]}
    if main_is_reported_as_ended:
        status["containerStatuses"] = [ended("tensorflow", 137, "ContainerStatusUnknown")]
    paper.kubelet.report(pod, phase="Failed", **status)
    paper.settle()
    assert job.state == ("Failed", "FailureRule")
    assert job.status.message.startswith("container fetch of worker-0")


def test_so_is_a_batch_jobs_second_container(paper):
    worker = role(
        sidecars=["upload"], pod={"initContainers": [PROXY | {"restartPolicy": "Always"}]}
    )
    job = paper.submit(batch_job(worker=worker, runPolicy={"failureRules": FAIL_ON_42}))
    paper.run_all(job)
    paper.exit(pod := job.pod("0"))

    with paper.one_step():
        paper.kubelet.report(pod, initContainerStatuses=[ended("proxy", 137)])
        paper.exit(pod, container="upload", code=42)
    assert job.state == ("Failed", "FailureRule")


@pytest.mark.parametrize(("code", "ending"), [(0, "Succeeded"), (1, "Failed")])
@pytest.mark.parametrize(
    ("body", "name"),
    [
        (batch_job(backoffLimit=0, runPolicy={"sidecarGraceSeconds": 0}), "0"),
        (mpi_job(Launcher=role(name="work"), sidecarGraceSeconds=0), "launcher"),
    ],
    ids=["BatchJob", "MPIJob"],
)
def test_a_proxy_that_is_injected_first_is_not_the_main_container(paper, body, name, code, ending):
    job = paper.submit(body)
    pod = job.pod(name)
    containers = [PROXY, *pod["spec"]["containers"]]
    paper.patch("Pod", pod["metadata"]["name"], {"spec": {"containers": containers}})
    paper.run_all(job)

    paper.exit(pod, container="work", code=code)
    assert job.status.ending == ending


@pytest.mark.parametrize("rules", [[], [{"roles": ["Master"], "action": "Retry"}]])
def test_a_memory_kill_that_ends_in_exit_zero_is_a_success_with_a_warning(paper, rules):
    job = paper.submit(pytorch_job(Master=1, failureRules=rules))
    paper.run_all(job)

    paper.exit(job.pod("master-0"), reason="OOMKilled")
    assert job.state == ("Succeeded", "Completed")
    assert "had a process killed for memory" in job.status.message
    assert job.event("OOMKilled")


@pytest.mark.parametrize("scope", ["Replica", "Group"])
def test_a_rule_on_memory_kills_makes_it_a_failure(paper, scope):
    rules = [{"reasons": ["OOMKilled"], "action": "Fail"}]
    job = paper.submit(pytorch_job(Master=1, Worker=1, failureRules=rules, restartScope=scope))
    paper.run_all(job)

    paper.exit(job.pod("master-0"), reason="OOMKilled")
    assert job.state == ("Failed", "FailureRule")


@pytest.mark.parametrize(
    ("reason", "rules", "ending"),
    [
        ("StartError", [], "Failed"),
        ("StartError", [{"exitCodes": [128], "action": "Retry"}], None),
        ("Error", [], None),
    ],
)
def test_under_exit_code_a_command_that_cannot_start_is_not_retried(paper, reason, rules, ending):
    job = paper.submit(tf_job(Worker=role(1, "ExitCode"), failureRules=rules))
    paper.run_all(job)

    paper.exit(job.pod("worker-0"), code=128, reason=reason, log="pyhton: not found")
    assert job.status.ending == ending
    assert ("(pyhton: not found)" in job.status.message) == (reason == "StartError")
