"""From what is stored to the one internal job."""

from dataclasses import replace

from muster.api.policy import RunPolicy, SuccessRule
from muster.api.settings import Settings
from muster.kinds.jax import JAX
from muster.model.reading import read_manifest
from muster.model.validation import problems
from muster.plan.objects.render import render
from tests.support.jobs import jax_job, mx_job, pytorch_job, read, role, tf_job


def test_an_empty_choice_that_an_older_schema_let_through_is_unset():
    worker = role(2) | {"restartPolicy": ""}
    job = read(pytorch_job(Worker=worker, cleanPodPolicy="", elasticPolicy={"rdzvBackend": ""}))
    assert problems(job) == []
    assert job.roles["Worker"].restart_policy == "OnFailure"
    assert job.policy.clean_pod_policy is None
    assert job.spec.elastic_policy.rdzv_backend == "c10d"
    assert problems(read(mx_job(Worker=1, jobMode=""))) == []


def test_what_does_not_fit_is_a_problem_and_the_rest_is_read():
    job = read(tf_job(Worker=role(2) | {"restartPolicy": ""}, backoffLimit=-1, suspend=True))
    assert list(map(str, problems(job))) == ["spec.runPolicy.backoffLimit must be at least 0"]
    assert (job.size, job.policy.suspend) == (2, True)


def test_a_required_field_that_is_missing_is_named_beside_other_misfits():
    job = read(tf_job(spec={"tfReplicaSpecs": None}, backoffLimit=-1))
    assert "spec.tfReplicaSpecs is required" in map(str, problems(job))


def test_policy_fields_work_directly_under_spec_and_run_policy_wins():
    old = {"cleanPodPolicy": "All", "backoffLimit": 5, "ttlSecondsAfterFinished": 0}
    policy = read(tf_job(Worker=1, backoffLimit=0, spec=old)).policy
    assert policy == RunPolicy(
        clean_pod_policy="All", backoff_limit=0, ttl_seconds_after_finished=0
    )


def test_group_scope_retries_unless_never_is_written():
    roles = read(tf_job(Chief=role(1, "Never"), Worker=1, restartScope="Group")).roles
    assert [each.restart_policy for each in roles.values()] == ["Never", "OnFailure"]


def test_the_operators_defaults_fill_only_what_is_unset_and_suits_the_job():
    defaults = RunPolicy(
        backoff_limit=3,
        stall_timeout_seconds=60,
        restart_scope="Group",
        success_rules=[SuccessRule("Chief")],
    )
    elastic = read(pytorch_job(Worker=1, elasticPolicy={}, backoffLimit=0), default_policy=defaults)
    assert elastic.policy == RunPolicy(backoff_limit=0, stall_timeout_seconds=60)
    assert read(tf_job(Chief=1), default_policy=defaults).policy == defaults


def test_two_jobs_of_one_kind_can_have_different_runtimes():
    def other_runtime(stored):
        newer = stored.metadata.labels.get("version") == "2"
        changes = {"restart_policy": "OnFailure", "environment": lambda *_: {"VERSION": "2"}}
        return replace(JAX.runtime, **changes) if newer else None

    def first_pod(version):
        manifest = jax_job(Worker=1)
        manifest["metadata"]["labels"] = {"version": version}
        job = read_manifest(replace(JAX, other_runtime=other_runtime), manifest, Settings())
        spec = render(job)[-1]["spec"]
        return spec["restartPolicy"], spec["containers"][0]["env"][0]["name"]

    assert first_pod("1") == ("Never", "PYTHONUNBUFFERED")
    assert first_pod("2") == ("OnFailure", "VERSION")
