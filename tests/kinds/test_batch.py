"""What a BatchJob's pods get, and what is refused: in a file, and by the API server."""

import pytest
import yaml

from muster.client.manifests import read_manifests
from muster.kube.errors import ApiError
from muster.model.validation import problems
from tests.support.jobs import batch_job, env, indexed_job, read, rendered, role

EXIT_42 = {"onExitCodes": {"operator": "In", "values": [42]}}


def ruled(action="FailJob", **matcher):
    return {"rules": [{"action": action, **matcher}]}


def fields_blamed(body):
    return [str(each).partition(" ")[0] for each in problems(read(body))]


def test_an_indexed_pod_has_what_a_jobs_would():
    worker = role(pod={"initContainers": [{"name": "fetch", "image": "fetch:1"}]})
    pod = rendered(indexed_job(completions=3, worker=worker))["j-2"]

    index = {"batch.kubernetes.io/job-completion-index": "2"}
    assert pod["metadata"]["annotations"] == index
    assert pod["metadata"]["labels"].items() >= (index | {"job-name": "j"}).items()
    assert pod["metadata"]["labels"]["training.kubeflow.org/job-name"] == "j"
    assert env(pod) == {"JOB_COMPLETION_INDEX": "2"}
    assert pod["spec"]["initContainers"][0]["env"] == pod["spec"]["containers"][0]["env"]


def test_a_work_queue_renders_the_pods_that_it_starts_with():
    assert list(rendered(batch_job(parallelism=2))) == ["j-0", "j-1"]


def test_a_pool_is_a_gang_only_if_it_asks():
    policy = {"schedulingPolicy": {"queue": "q"}}
    asking = batch_job(completions=9, parallelism=2, runPolicy=policy)
    assert rendered(batch_job(), "PodGroup", gang_scheduler="volcano") == {}
    assert rendered(asking, "PodGroup", gang_scheduler="volcano")["j"]["spec"]["minMember"] == 2


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (batch_job(restart="Always"), "spec.template.spec.restartPolicy"),
        (indexed_job(parallelism=2), "spec.completions"),
        (batch_job(backoffLimitPerIndex=1), "spec.backoffLimitPerIndex"),
        (indexed_job(maxFailedIndexes=1), "spec.maxFailedIndexes"),
        (
            batch_job(restart="OnFailure", podFailurePolicy=ruled(**EXIT_42)),
            "spec.podFailurePolicy",
        ),
        (batch_job(podFailurePolicy=ruled()), "spec.podFailurePolicy.rules"),
        (batch_job(podFailurePolicy=ruled("FailIndex", **EXIT_42)), "spec.podFailurePolicy.rules"),
        (
            batch_job(
                podFailurePolicy=ruled(**EXIT_42), podReplacementPolicy="TerminatingOrFailed"
            ),
            "spec.podReplacementPolicy",
        ),
        (batch_job(successPolicy={"rules": [{"succeededCount": 1}]}), "spec.successPolicy"),
        (
            batch_job(parallelism=2, runPolicy={"successRules": [{"role": "Worker"}]}),
            "spec.runPolicy.successRules",
        ),
        (
            indexed_job(completions=2, runPolicy={"restartScope": "Group"}),
            "spec.runPolicy.restartScope",
        ),
        (batch_job(runPolicy={"serviceScope": "Group"}), "spec.runPolicy.serviceScope"),
        (batch_job(manualSelector=True), "spec.selector"),
        (batch_job(managedBy="kueue.x-k8s.io/multikueue"), "spec.managedBy"),
        (
            batch_job(runPolicy={"managedBy": "kueue.x-k8s.io/multikueue"}),
            "spec.runPolicy.managedBy",
        ),
    ],
)
def test_a_file_and_the_api_server_refuse_the_same_field(api, body, field):
    assert fields_blamed(body) == [field]
    with pytest.raises(ApiError, match=f"{field}:"):
        api.create(body)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (indexed_job("a.b"), "metadata.name"),
        (
            indexed_job(completions=3, successPolicy={"rules": [{"succeededIndexes": "1-3"}]}),
            "spec.successPolicy.rules[0].succeededIndexes",
        ),
        (
            indexed_job(completions=3, successPolicy={"rules": [{"succeededCount": 4}]}),
            "spec.successPolicy.rules[0].succeededCount",
        ),
        (
            batch_job(podFailurePolicy=ruled(onExitCodes={"operator": "In", "values": [0]})),
            "spec.podFailurePolicy.rules[0].onExitCodes.values",
        ),
    ],
)
def test_the_operator_refuses_what_the_api_server_cannot(paper, body, field):
    job = paper.submit(body)
    assert (job.state, job.pods()) == (("Failed", "InvalidSpec"), [])
    assert job.status.message.startswith(field)


@pytest.mark.parametrize("edit", [{"completions": 3}, {"completionMode": "Indexed"}])
def test_the_pattern_cannot_be_changed(api, edit):
    api.create(batch_job(completions=2))
    with pytest.raises(ApiError, match="changed"):
        api.patch("BatchJob", "j", {"spec": edit})


def test_a_job_that_the_api_server_has_stored_converts_and_is_accepted(api, tmp_path):
    written = indexed_job(completions=2, suspend=True, podFailurePolicy=ruled(**EXIT_42))
    file = tmp_path / "job.yaml"
    file.write_text(yaml.safe_dump(api.create(written | {"apiVersion": "batch/v1", "kind": "Job"})))

    [converted] = read_manifests([str(file)], converting=True)

    assert "uid" not in yaml.safe_dump(converted.body)
    stored = api.create(converted.body)
    assert (stored["kind"], stored["spec"]["backoffLimit"]) == ("BatchJob", 6)
