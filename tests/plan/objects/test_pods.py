"""What the pods of every kind get."""

import copy

import pytest

from muster.api import labels
from muster.kinds.registry import KINDS
from muster.plan.objects.pods import PodHistory, build_pod
from muster.plan.objects.render import render
from tests.support.jobs import ONE_OF_EACH, env, jax_job, mpi_job, read, rendered, role, tf_job

KEYS = "training.kubeflow.org/"


def worker(given=1, settings=None, **fields):
    return rendered(jax_job(Worker=given, **fields), **(settings or {}))["j-worker-0"]


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_a_pod_is_labelled_and_owned(kind):
    pod = rendered(ONE_OF_EACH[kind](metadata={"namespace": "team", "uid": "u"}))["j-worker-0"]
    assert pod["metadata"]["namespace"] == "team"
    assert pod["metadata"]["finalizers"] == [labels.FINALIZER]
    assert pod["metadata"]["labels"] | {KEYS + "job-role": ""} == {
        KEYS + "operator-name": f"{kind.lower()}-controller",
        KEYS + "job-name": "j",
        KEYS + "replica-type": "worker",
        KEYS + "replica-index": "0",
        KEYS + "job-role": "",
    }
    owner = {"apiVersion": "kubeflow.org/v1", "kind": kind, "name": "j", "uid": "u"}
    assert pod["metadata"]["ownerReferences"] == [
        owner | {"controller": True, "blockOwnerDeletion": True}
    ]
    assert not {"hostname", "subdomain"} & pod["spec"].keys()


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_building_a_jobs_objects_leaves_its_templates_alone(kind):
    job = read(ONE_OF_EACH[kind](restartScope="Group"), gang_scheduler="volcano")
    before = copy.deepcopy(job.spec)
    assert copy.deepcopy(render(job)) == render(job)
    assert job.spec == before


def test_the_templates_metadata_reaches_the_pod_and_the_jobs_does_not():
    theirs = {
        "name": "ignored",
        "namespace": "elsewhere",
        "labels": {"team": "vision", labels.JOB_NAME: "another"},
        "annotations": {"note": "kept", labels.ATTEMPT: "7"},
        "finalizers": ["example.com/audit"],
    }
    of_job = {"labels": {"job": "only"}, "annotations": {"job": "only"}}
    metadata = worker(role(metadata=theirs), metadata=of_job)["metadata"]
    assert (metadata["name"], metadata["namespace"]) == ("j-worker-0", "default")
    assert metadata["labels"] == worker()["metadata"]["labels"] | {"team": "vision"}
    assert metadata["annotations"] == {"note": "kept"}
    assert metadata["finalizers"] == ["example.com/audit", labels.FINALIZER]


def test_an_mpi_pod_does_not_get_its_templates_finalizers():
    launcher = role(metadata={"finalizers": ["example.com/audit"]})
    pod = rendered(mpi_job(Launcher=launcher))["j-launcher"]
    assert pod["metadata"]["finalizers"] == [labels.FINALIZER]


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_the_default_restart_policy_is_the_kinds(kind):
    expected = "OnFailure" if kind in ("PyTorchJob", "PaddleJob") else "Never"
    pods = rendered(ONE_OF_EACH[kind]()).values()
    assert {pod["spec"]["restartPolicy"] for pod in pods} == {expected}


@pytest.mark.parametrize(
    ("written", "policy", "of_pod"),
    [
        ("Always", {}, "Always"),
        ("OnFailure", {}, "OnFailure"),
        ("ExitCode", {}, "Never"),
        ("OnFailure", {"restartScope": "Group"}, "Never"),
        ("OnFailure", {"failureRules": [{"exitCodes": [3], "action": "Fail"}]}, "Never"),
    ],
)
def test_the_kubelet_restarts_only_where_nothing_has_to_be_judged(written, policy, of_pod):
    given = role(1, written, pod={"restartPolicy": "Always"})
    assert worker(given, **policy)["spec"]["restartPolicy"] == of_pod


def test_a_failing_containers_last_lines_are_kept_unless_someone_chose_otherwise():
    def policies(**settings):
        given = role(sidecars=["proxy"], terminationMessagePolicy="File")
        containers = worker(given, settings)["spec"]["containers"]
        return [each.get("terminationMessagePolicy") for each in containers]

    assert policies() == ["File", "FallbackToLogsOnError"]
    assert policies(capture_logs=False) == ["File", None]


def test_in_group_scope_every_container_is_told_the_attempt():
    given = role(sidecars=["proxy"], pod={"initContainers": [{"name": "fetch", "image": "f:1"}]})
    job = read(tf_job(Worker=given, restartScope="Group"))
    pod = build_pod(job, job.replica("Worker", 0), PodHistory(attempt=2))
    assert env(pod) == env(pod, 1) == {"MUSTER_ATTEMPT": "2"}
    assert pod["spec"]["initContainers"][0]["env"] == [{"name": "MUSTER_ATTEMPT", "value": "2"}]
    assert pod["metadata"]["annotations"] == {labels.ATTEMPT: "2"}
    assert "MUSTER_ATTEMPT" not in env(worker())


def test_avoided_nodes_narrow_each_of_the_users_own_choices(api):
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    terms = [{"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in ("a", "b")]
    affinity = {"nodeAffinity": {required: {"nodeSelectorTerms": terms}}}
    place = {"namespace": api.namespace, "uid": "u"}
    job = read(jax_job(Worker=role(pod={"affinity": affinity}), metadata=place))

    pod = api.create(build_pod(job, job.replica("Worker", 0), PodHistory(avoided_nodes=["x", "y"])))
    keep_off = [{"key": "metadata.name", "operator": "NotIn", "values": [n]} for n in ("x", "y")]
    assert pod["spec"]["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"] == [
        term | {"matchFields": keep_off} for term in terms
    ]


def test_legacy_labels_are_added_to_pods_and_services_but_select_nothing():
    job = tf_job(Worker=1)
    old = {
        **dict.fromkeys(["group_name", "group-name"], "kubeflow.org"),
        **dict.fromkeys(["tf_job_name", "tf-job-name", "job-name"], "j"),
        **dict.fromkeys(["tf-replica-type", "replica-type"], "worker"),
        **dict.fromkeys(["tf-replica-index", "replica-index"], "0"),
    }
    master = dict.fromkeys(["tf_job_role", "tf-job-role", "job-role"], "master")
    for kind, added in [("Pod", old | master), ("Service", old)]:
        [plain] = rendered(job, kind).values()
        [legacy] = rendered(job, kind, legacy_labels=True).values()
        assert legacy["metadata"]["labels"] == plain["metadata"]["labels"] | added
        assert legacy["spec"] == plain["spec"]


@pytest.mark.parametrize("kind", ["TFJob", "PyTorchJob", "XGBoostJob", "MPIJob"])
def test_a_katib_trial_ends_with_the_collector_that_was_put_into_its_master(paper, kind):
    def inject(body):
        if body["metadata"]["labels"].get(labels.JOB_ROLE) == "master":
            assert body["metadata"]["ownerReferences"][0]["kind"] == kind
            body["spec"]["containers"].append({"name": "collector", "image": "collector:1"})

    paper.admit_pod = inject
    job = paper.submit(ONE_OF_EACH[kind]())
    paper.run_all(job)
    [master] = [pod for pod in job.owned("Pod").values() if len(pod["spec"]["containers"]) == 2]

    paper.exit(master, container=KINDS[kind].container)
    assert job.state == ("Running", "WaitingForSidecar")

    paper.exit(master, container="collector")
    assert [name for name, status in job.conditions if status == "True"] == ["Created", "Succeeded"]
