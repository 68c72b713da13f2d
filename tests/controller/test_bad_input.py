"""No stored object, however odd, stops the operator, or leaves a job silent or a pod held."""

import difflib
import itertools
import json
from contextlib import AsyncExitStack, closing
from copy import deepcopy

import msgspec
import pytest

from muster.api import labels
from muster.api.conformance import MOST_HINTS
from muster.api.objects import StoredJob
from muster.install.crds import crd, crds
from muster.kinds.registry import KINDS
from muster.kinds.scheduled import checks
from muster.kinds.scheduled.schedule import read_schedule, read_schedule_manifest
from muster.kube import kubeconfig
from muster.kube.errors import ApiError
from muster.kube.resources import CRDS
from tests.support.jobs import (
    ONE_OF_EACH,
    after,
    batch_job,
    indexed_job,
    jax_job,
    pytorch_job,
    rendered,
    role,
    scheduled_job,
    tf_job,
)
from tests.support.paper import PaperWorld
from tests.support.planes import own_plane
from tests.support.real import RealWorld

ABSENT = object()
ODD = [ABSENT, None, "", "?", True, -1, 0.5, 2**63 - 1, 1e30, [], [None], {}, {"?": {}}]
ODD_TIMES = ["0000-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2030-01-01T00:00:00"]
STATUS_BYTES = 256 * 1024
_numbers = itertools.count()

FULL_ROLE = role(
    1,
    "ExitCode",
    env=[{"name": "A", "value": "1"}],
    ports=[{"name": "pytorchjob-port", "containerPort": 1}],
    resources={"limits": {"cpu": "1"}},
    pod={"initContainers": [{"name": "i", "image": "i"}], "volumes": [{"name": "v"}]},
    metadata={"labels": {"a": "b"}},
)
LIMITS = {"activeDeadlineSeconds": 10**6, "ttlSecondsAfterFinished": 10**6, "backoffLimit": 9}
SPECS = {name: make() for name, make in ONE_OF_EACH.items()} | {
    "PyTorchJob": pytorch_job(Master=1, Worker=FULL_ROLE, **LIMITS),
    "BatchJob": indexed_job(completions=2, parallelism=2, backoffLimitPerIndex=1),
}


def variants(value, path=""):
    """Copies of a value, each with one part that is odd, and which part that is."""
    is_time = isinstance(value, str) and value.startswith("20") and value.endswith("Z")
    for odd in ODD + ODD_TIMES * is_time if path else ():
        yield f"{path} = {odd!r}", odd
    for key in value if isinstance(value, dict) else ():
        for where, part in variants(value[key], f"{path}.{key}"):
            yield where, {k: v for k, v in (value | {key: part}).items() if v is not ABSENT}
    if isinstance(value, list) and value:
        for where, part in variants(value[-1], f"{path}[-1]"):
            yield where, value[:-1] + [part] * (part is not ABSENT)


def assert_each(cases, check):
    failures = []
    for where, value in cases:
        try:
            check(value)
        except Exception as error:
            failures.append(f"{where}: {error!r:.150}")
    if failures:
        pytest.fail("\n".join(failures))


def nested(depth):
    """As text, since Python could not write it."""
    return '{"a":' * depth + "1" + "}" * depth


def run_to_the_end(world, job):
    for _ in range(4):
        world.run_all(job)
        for name in job.pods(phase="Running"):
            if name in job.pods(phase="Running"):
                world.exit(job.pod(name))
        if job.status.ending:
            break
        world.pass_time(600)
    assert job.status.ending, job.status.message
    assert world.tracked_pods() == []


# One odd value at a time, without I/O


@pytest.mark.parametrize("kind", SPECS)
def test_any_value_anywhere_in_a_spec_gets_an_answer(kind):
    def check(spec):
        job = PaperWorld().submit(SPECS[kind] | {"spec": spec})
        assert job.status.reason == "InvalidSpec" or job.pods(), job.status.message

    assert_each(variants(SPECS[kind]["spec"]), check)


@pytest.mark.parametrize(
    "body",
    [jax_job(Worker=role(2, "ExitCode"), **LIMITS), SPECS["BatchJob"]],
    ids=["training", "batch"],
)
def test_a_job_ends_whatever_someone_writes_into_its_status(paper, body):
    job = paper.submit(body)
    paper.run_all(job)
    paper.exit(job.pod(job.pods()[0]))
    paper.exit(job.pod(job.pods()[1]), code=137)

    def check(status):
        copy = deepcopy(job)
        copy.world.show_again(job.stored | {"status": status})
        run_to_the_end(copy.world, copy)

    assert_each(variants(job.stored["status"]), check)


@pytest.mark.parametrize("time", ODD_TIMES[:2])
def test_a_pod_is_counted_whatever_times_its_node_reports(world, time):
    job = world.submit(tf_job(Worker=role(1, "ExitCode", sidecars=["s"]), sidecarGraceSeconds=0))
    world.run_all(job)
    with world.one_step(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(world, "timestamp", lambda ago=0: time)
        world.exit(job.pod("worker-0"), code=137)
    world.run_all(job)
    with world.one_step(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(world, "timestamp", lambda ago=0: time)
        world.exit(job.pod("worker-0"))
    assert (job.status.ending, job.status.retries, world.tracked_pods()) == ("Succeeded", 1, [])


def test_pods_that_claim_to_be_a_jobs_do_not_keep_it_from_ending(world):
    job = world.submit(jax_job(Worker=1))
    ours = job.pod("worker-0")["metadata"]
    odd_labels = [
        {labels.REPLICA_INDEX: "9" * 63},
        {labels.REPLICA_INDEX: "1e3"},
        {labels.REPLICA_INDEX: ""},
        {labels.REPLICA_TYPE: "nobody"},
        {labels.REPLICA_TYPE: "", labels.JOB_NAME: "none"},
        {labels.OPERATOR_NAME: "batchjob-controller", labels.REPLICA_INDEX: "7"},
    ]
    stamps = {labels.ATTEMPT: "9" * 5000, labels.INCARNATION: "-1", labels.STREAK: "٣"}
    with world.one_step():
        for number, odd in enumerate(odd_labels * 2):
            pod = rendered(jax_job(Worker=1))["j-worker-0"]
            pod["metadata"] = {
                "name": f"odd-{number}",
                "labels": ours["labels"] | odd,
                "annotations": stamps,
                "finalizers": [labels.FINALIZER],
                "ownerReferences": ours["ownerReferences"] * (number >= len(odd_labels)),
            }
            world.create(pod)
    world.run(job.pod("worker-0"))
    world.exit(job.pod("worker-0"))
    assert (job.state, job.status.retries) == (("Succeeded", "Completed"), 0)
    assert world.tracked_pods() == []


# Limits


def test_the_status_stays_small_whatever_pods_have_to_say(paper):
    speech = "\x00😀" * 200_000
    job = paper.submit(jax_job(Worker=role(8, "ExitCode")))
    sizes = []
    paper.leave_unscheduled(job.pod("worker-0"), speech)
    sizes.append(len(json.dumps(job.stored["status"])))
    paper.run(job.pod("worker-0"))
    paper.hold_in(job.pod("worker-1"), "ErrImagePull", speech)
    sizes.append(len(json.dumps(job.stored["status"])))
    paper.run_all(job)
    for name in job.pods()[:4]:
        paper.exit(job.pod(name), code=137, reason=speech, log=speech)
    for name in job.pods(phase="Running"):
        paper.fail_pod(job.pod(name), speech, speech, by_kubelet=True)
    assert max(*sizes, len(json.dumps(job.stored["status"]))) < STATUS_BYTES


def test_the_status_stays_small_whatever_a_role_is_called(paper):
    job = paper.submit(tf_job(Worker=1, **{"R" * STATUS_BYTES: 0}))
    assert job.state == ("Failed", "InvalidSpec")
    assert len(json.dumps(job.stored["status"])) < STATUS_BYTES


PAST_A_LIMIT = {
    "replicas": (jax_job(Worker=100_001), "100,000"),
    "completions": (batch_job(completions=100_001), "100,000"),
    "roles": (tf_job(Worker=1, **{f"R{n}": 1 for n in range(16)}), "16"),
    "containers": (jax_job(Worker=role(sidecars=[f"c{n}" for n in range(64)])), "64"),
    "dependencies": (after("j", *(f"d{n}" for n in range(257))), "256"),
    "failure rules": (jax_job(Worker=1, failureRules=[{"action": "Fail"}] * 65), "64"),
    "success rules": (jax_job(Worker=1, successRules=[{"role": "Worker"}] * 65), "64"),
    "jobs in a run": (scheduled_job(*(after(f"j{n}") for n in range(257))), "256"),
}


@pytest.mark.parametrize(("body", "limit"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_the_api_server_refuses_a_job_past_a_limit_and_names_it(api, body, limit):
    number = limit.replace(",", "")
    with pytest.raises(ApiError, match=f"(at most|less than or equal to) {number}"):
        api.create(body)


# Under CRDs that let anything in


def loosened(definition):
    anything = {"x-kubernetes-preserve-unknown-fields": True}
    status = anything | {"type": "object", "properties": {"tracking": anything}}
    schema = {"type": "object", "properties": {"spec": anything, "status": status}}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    versions = [version | {"schema": {"openAPIV3Schema": schema}}]
    return definition | {"spec": definition["spec"] | {"versions": versions}}


@pytest.fixture(scope="module")
def lax_plane(background, tmp_path_factory):
    starting = own_plane(tmp_path_factory.mktemp("lax"), map(loosened, crds()))
    stack = AsyncExitStack()
    yield background(stack.enter_async_context(starting))
    background(stack.aclose())


@pytest.fixture
def lax(background, lax_plane):
    namespace = f"lax-{next(_numbers)}"
    with closing(RealWorld(background, kubeconfig.load(lax_plane.kubeconfig), namespace)) as world:
        world.create({"kind": "Namespace", "metadata": {"name": namespace}})
        world.create({"kind": "ServiceAccount", "metadata": {"name": "default"}})
        yield world


def named(name, body):
    return body | {"metadata": {"name": name}}


def status_of(world, body):
    """Waits for the operator's word on a job or a schedule."""

    def status():
        return world.get(body["kind"], body["metadata"]["name"]).get("status", {})

    world.until(lambda: status().get("reason"))
    return status()


def assert_others_run(world):
    with world.one_step():
        job = world.submit(after("sound"))
    world.run_all(job)
    world.exit(job.pod("0"))
    assert job.state == ("Succeeded", "Completed")


def test_the_operator_refuses_a_job_past_a_limit_and_names_it(lax):
    wide = {"variable": (tf_job(Worker=100_000), "128 KiB")}
    cases = [
        (named(f"j{n}", b), limit) for n, (b, limit) in enumerate((PAST_A_LIMIT | wide).values())
    ]
    for body, _ in cases:
        lax.create(body)
    for body, limit in cases:
        status = status_of(lax, body)
        assert status["reason"] == "InvalidSpec"
        assert limit in status["message"]
    assert lax.list("Pod") == []


def test_a_job_that_was_stored_before_our_crd_is_failed_under_it(lax):
    body = ONE_OF_EACH["PaddleJob"]()
    body["spec"]["paddleReplicaSpecs"]["Worker"]["template"]["spec"]["containers"] = "none"
    ours = crd(KINDS["PaddleJob"])

    def is_refused():
        try:
            lax.call(
                lax.client.create(lax.resources["PaddleJob"], "default", body, {"dryRun": "All"})
            )
        except ApiError as error:
            return error.invalid

    with lax.operator_down():
        lax.create(body)
        lax.call(lax.client.apply(CRDS, None, ours["metadata"]["name"], ours))
        lax.until(is_refused)
    assert "template.spec.containers must be a list" in status_of(lax, body)["message"]


def store(world, body, depth, subresource=""):
    """With a mapping of that depth in place of the string DEEP."""
    resource, name = world.resources[body["kind"]], body["metadata"]["name"]
    text = json.dumps(body).replace('"DEEP"', nested(depth)).encode()
    if subresource:
        place = "PATCH", resource.path(world.namespace, name, subresource)
        sending = world.client.transport.request(*place, None, text, "application/merge-patch+json")
    else:
        sending = world.client.transport.request("POST", resource.path(world.namespace), None, text)
    world.call(sending)


@pytest.mark.parametrize("depth", [180, 3000])
def test_deep_nesting_stays_with_its_own_job(lax, depth):
    in_spec = jax_job("spec", Worker=role(command="DEEP"))
    in_template = scheduled_job(batch_job(worker=role(command="DEEP")))
    in_status = lax.submit(after("status"))
    for body in (in_spec, in_template):
        store(lax, body, depth)
    store(lax, after("status") | {"status": {"conditions": ["DEEP"]}}, depth, "status")

    assert_others_run(lax)
    for body in (in_spec, in_template):
        assert "command must be a list" in status_of(lax, body)["message"]
    lax.run_all(in_status)
    lax.exit(in_status.pod("0"))
    assert in_status.state == ("Succeeded", "Completed")


def test_a_schedule_answers_any_value_anywhere_in_its_template(real):
    odd = [spec for _, spec in variants(after("j", "other")["spec"])][::5]
    bodies = [
        scheduled_job({"kind": kind, "spec": spec}, name=f"s{n}", schedule="0 0 29 2 *")
        for n, (spec, kind) in enumerate(zip(odd, itertools.cycle(["BatchJob", "Job"])))
    ]
    for body in bodies:
        real.create(body)
    assert_others_run(real)
    real.until(lambda: all("status" in each for each in real.list("ScheduledJob")))


def test_a_spec_that_is_not_even_a_mapping_is_refused(lax):
    lax.create(body := jax_job() | {"spec": "?"})
    assert "spec must be a mapping" in status_of(lax, body)["message"]


def test_countless_unknown_fields_do_not_each_cost_a_search_for_what_was_meant(monkeypatch):
    searches = []
    monkeypatch.setattr(difflib, "get_close_matches", lambda word, *_, **__: searches.append(word))
    body = scheduled_job({"spec": {f"field{n}": 0 for n in range(10_000)}})
    assert "field0 is not a field" in str(checks.problems(read_schedule_manifest(body))[0])
    assert len(searches) <= 2 * MOST_HINTS


def test_a_schedule_is_read_whatever_is_in_its_status():
    stored = scheduled_job() | {"status": {"lastScheduleTime": ODD_TIMES[0]}}
    assert read_schedule(msgspec.json.decode(json.dumps(stored), type=StoredJob))


def test_a_job_follows_its_dependency_whatever_is_in_its_status(real):
    first = real.submit(after("first"))
    second = real.submit(after("second", {"name": "first", "kind": "BatchJob"}))
    real.patch("BatchJob", "second", {"status": {"lastReconcileTime": ODD_TIMES[0]}}, "status")
    real.run_all(first)
    real.exit(first.pod("0"))
    assert second.pods() == ["0"]
