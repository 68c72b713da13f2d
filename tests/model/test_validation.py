"""What makes a job impossible, and what only earns a warning."""

import pytest

from muster.model.environment import as_seen
from muster.model.notices import notices
from muster.model.validation import problems
from tests.support.jobs import (
    ONE_OF_EACH,
    jax_job,
    mpi_job,
    mx_job,
    paddle_job,
    pytorch_job,
    read,
    role,
    tf_job,
    xgboost_job,
)


def complaints(job):
    return [str(problem) for problem in problems(read(job))]


@pytest.mark.parametrize(
    "job",
    [
        *(make() for make in ONE_OF_EACH.values()),
        pytorch_job(Master=role(None)),
        pytorch_job(Master=1, Worker=0),
        tf_job(Chief=1, Master=0),
        tf_job("a" * 54, Worker=10),
        tf_job(PS=1, successRules=[{"role": "ps"}]),
        jax_job(Worker=1, managedBy=""),
        mpi_job("1.b", Launcher=role(name="any")),
    ],
)
def test_a_sound_job_has_no_problems_and_no_warnings(job):
    assert complaints(job) == []
    assert notices(read(job)) == []


@pytest.mark.parametrize(
    ("job", "complaint"),
    [
        (tf_job("1st", Worker=1), "metadata.name must be lower-case letters, digits and hyphens"),
        (tf_job("a" * 54, Worker=11), f"metadata.name is 1 too long: {'a' * 54}-worker-10 would"),
        (mpi_job("a" * 65, Launcher=1), "metadata.name is 2 too long"),
        (tf_job(), "spec.tfReplicaSpecs must have a role, such as Worker"),
        (tf_job(PS=2), "spec.tfReplicaSpecs needs a replica of Chief or Master or Worker"),
        (mx_job(Server=1), "spec.mxReplicaSpecs needs a replica of Scheduler or Tuner or Worker"),
        (tf_job(Chief=1, Master=1), "tfReplicaSpecs.Master cannot be used together with Chief"),
        (tf_job(Worker=1, WORKER=1), "tfReplicaSpecs.WORKER is the same role as Worker"),
        (tf_job(Worker=1, My_role=1), "tfReplicaSpecs.My_role must be letters, digits and hyphens"),
        (pytorch_job(Workers=1), "Workers is not a role of a PyTorchJob; did you mean Worker?"),
        (paddle_job(Worker=1, PS=1), "PS is not a role of a PaddleJob; it has Master and Worker"),
        (pytorch_job(Master=2), "spec.pytorchReplicaSpecs.Master.replicas must be 1"),
        (xgboost_job(Worker=2), "spec.xgbReplicaSpecs.Master is required"),
        (mpi_job(Launcher=0, Worker=1), "spec.mpiReplicaSpecs.Launcher is required"),
        (mpi_job(Launcher=2), "spec.mpiReplicaSpecs.Launcher.replicas must be 1"),
        (jax_job(Worker=role(name="main")), "containers must have a container named jax"),
        (jax_job(Worker=role(image="")), "Worker.template.spec.containers[0].image is required"),
        (jax_job(Worker=role(sidecars=map(str, range(64)))), "has 65 entries; the limit is 64"),
        (jax_job(Worker=-1), "spec.jaxReplicaSpecs.Worker.replicas must be at least 0"),
        (jax_job(Worker=role(1, "Onfailure")), "did you mean OnFailure?"),
        (pytorch_job(Master=1, Worker=100_000), "has 100,001 replicas; the limit is 100,000"),
        (pytorch_job(Master=1, elasticPolicy={}), "spec.elasticPolicy needs at least one Worker"),
        (
            pytorch_job(Worker=1, elasticPolicy={"minReplicas": 3, "maxReplicas": 2}),
            "spec.elasticPolicy.minReplicas is more than maxReplicas",
        ),
        (
            pytorch_job(Worker=1, nprocPerNode="2", elasticPolicy={"nProcPerNode": 2}),
            "spec.elasticPolicy.nProcPerNode cannot be set with spec.nprocPerNode",
        ),
        (
            tf_job(Worker=1, enableDynamicWorker=True, restartScope="Group"),
            "spec.runPolicy.restartScope cannot be Group in an elastic job",
        ),
        (tf_job(Worker=1, successRules=[{"role": "Chief"}]), "[0].role has no replicas here"),
        (
            tf_job(Worker=2, successRules=[{"role": "Worker", "count": 3}]),
            "successRules[0].count is more than the 2 replicas of Worker",
        ),
        (
            jax_job(Worker=1, failureRules=[{"roles": ["Workr"], "action": "Fail"}]),
            "failureRules[0].roles[0] is not a role of this job; did you mean Worker?",
        ),
        *(
            (make(managedBy="example.com/me"), "spec.runPolicy.managedBy must be kubeflow.org/")
            for make in ONE_OF_EACH.values()
        ),
    ],
)
def test_a_problem_is_told_once_with_its_field(job, complaint):
    [found] = complaints(job)
    assert complaint in found


@pytest.mark.parametrize(
    ("kind", "variable"),
    [("TFJob", "TF_CONFIG"), ("MXJob", "MX_CONFIG"), ("XGBoostJob", "WORKER_ADDRS")],
)
def test_a_job_is_refused_exactly_when_linux_could_not_start_it(kind, variable):
    def size(workers):
        job = read(ONE_OF_EACH[kind](Worker=workers))
        variables = as_seen(job.runtime.environment(job, job.replica("Worker", workers - 1)))
        return len(f"{variable}={variables[variable]}\0")

    most = 2000 + (128 * 1024 - size(2000)) // (size(2001) - size(2000))
    assert size(most) <= 128 * 1024 < size(most + 1)
    assert complaints(ONE_OF_EACH[kind](Worker=most)) == []
    [found] = complaints(ONE_OF_EACH[kind](Worker=most + 1))
    assert variable in found
    assert "128 KiB" in found


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (tf_job(Worker=role(pod={"restartPolicy": "Never"})), "SetPodTemplateRestartPolicy"),
        (tf_job(Worker=role(pod={"schedulerName": "mine"})), "SetPodTemplateSchedulerName"),
        (tf_job(Worker=role(pod={"schedulerName": ""})), None),
        (tf_job(Worker=role(pod={"schedulerName": "volcano"})), None),
        (tf_job(Worker=2, schedulingPolicy={"minAvailable": 3}), "GangTooLarge"),
        (tf_job(Worker=1, backoffLimit=1, spec={"backoffLimit": 2}), "RunPolicyWins"),
        (pytorch_job(Worker=1, elasticPolicy={"nProcPerNode": 2}), "Deprecated"),
        (paddle_job(Worker=1, elasticPolicy={"maxReplicas": 2}), "ElasticPolicyIgnored"),
    ],
)
def test_what_may_not_work_as_meant_earns_a_warning(job, reason):
    found = notices(read(job, gang_scheduler="volcano"))
    assert [notice.reason for notice in found] == ([reason] if reason else [])


@pytest.mark.parametrize(
    "policy",
    [
        {"failureRules": [{"logContains": [""], "action": "Fail"}]},
        {"concurrency": {"group": "", "limit": 1}},
    ],
)
def test_an_empty_text_is_a_problem_and_the_job_can_still_be_read(policy):
    (problem,) = problems(read(tf_job(Worker=1, **policy)))
    assert "must not be empty" in str(problem)
