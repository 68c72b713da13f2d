"""The init containers that Muster adds change nothing that the API server makes of a pod."""

import pytest

from muster.kinds.mpi import access
from muster.kube.resources import Resource
from muster.model import waiting
from muster.plan.objects.requests import pod_requests
from tests.support.jobs import mpi_job, pytorch_job, rendered, role

SMALL = {"cpu": "10m", "memory": "8Mi"}
LARGE = {"cpu": "4", "memory": "8Gi"}
ROLES = {
    "nothing": role(),
    "small requests": role(resources={"requests": SMALL}),
    "requests that equal the limits": role(resources={"requests": LARGE, "limits": LARGE}),
    "limits alone": role(resources={"limits": LARGE | {"nvidia.com/gpu": "1"}}),
    "pod-level limits": role(pod={"resources": {"limits": LARGE}}),
    "small pod-level limits": role(pod={"resources": {"limits": SMALL}}),
}
RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "runAsNonRoot": True,
    "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def pytorch_worker(written, **settings):
    return rendered(pytorch_job(Master=1, Worker=written), **settings)["j-worker-0"]


def mpi_launcher(written, **settings):
    written = written | {"template": {"spec": written["template"]["spec"] | OWN_ACCOUNT}}
    return rendered(mpi_job(Launcher=written, Worker=1), **settings)["j-launcher"]


OWN_ACCOUNT = {"serviceAccountName": "default"}
each_kind = pytest.mark.parametrize("pod_of", [pytorch_worker, mpi_launcher])


def admitted(api, pod):
    body = {"kind": "Pod", "metadata": {"name": "p"}, "spec": pod["spec"]}
    return api.call(api.client.create(api.resources["Pod"], api.namespace, body, {"dryRun": "All"}))


def demands(api, pod):
    stored = admitted(api, pod)
    return stored["status"]["qosClass"], pod_requests(stored["spec"])


@each_kind
@pytest.mark.parametrize("written", ROLES.values(), ids=ROLES)
def test_a_pod_requests_the_same_and_keeps_its_class(api, pod_of, written):
    pod = pod_of(written)
    assert len(pod["spec"]["initContainers"]) == 1
    without = {"spec": pod["spec"] | {"initContainers": []}}
    assert demands(api, pod) == demands(api, without)


@each_kind
def test_a_pod_that_meets_a_limit_range_is_admitted(api, pod_of):
    api.resources["LimitRange"] = Resource("v1", "LimitRange", "limitranges")
    limits = [{"type": "Container", "min": {"cpu": "1", "memory": "1Gi"}, "default": LARGE}]
    api.create({"kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": limits}})
    amounts = {"cpu": "2", "memory": "2Gi"}
    pod = pod_of(role(resources={"limits": amounts}))
    assert demands(api, pod) == ("Guaranteed", {"cpu": 2, "memory": 2 * 2**30})


@each_kind
@pytest.mark.parametrize(("user", "expected"), [({"runAsUser": 1000}, 1000), ({}, 65534)])
def test_a_restricted_pod_is_admitted_and_does_not_start_as_root(api, pod_of, user, expected):
    enforce = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.patch("Namespace", api.namespace, {"metadata": {"labels": enforce}})
    stored = admitted(api, pod_of(role(securityContext=RESTRICTED | user)))
    assert stored["spec"]["initContainers"][0]["securityContext"]["runAsUser"] == expected


@each_kind
def test_the_main_containers_privileges_and_devices_are_not_passed_on(pod_of):
    privileges = {"privileged": True, "capabilities": {"add": ["IPC_LOCK"]}}
    pod = pod_of(role(securityContext=privileges, resources={"limits": {"nvidia.com/gpu": "8"}}))
    assert not {"securityContext", "resources"} & pod["spec"]["initContainers"][0].keys()


@each_kind
@pytest.mark.parametrize(
    ("registry", "start"),
    [("", "docker.io/"), ("mirror.example.org/hub/", "mirror.example.org/hub/")],
)
def test_one_setting_moves_every_default_image(pod_of, registry, start):
    [ours] = pod_of(role(), init_image_registry=registry)["spec"]["initContainers"]
    assert ours["image"].removeprefix(start) in (waiting.IMAGE, access.IMAGE)


@pytest.mark.parametrize(
    ("image", "copies"), [("", True), ("m/alpine/kubectl:1.31.0", True), ("m/delivery:1", False)]
)
def test_only_an_image_that_does_not_deliver_kubectl_itself_gets_a_command(image, copies):
    [ours] = mpi_launcher(role(), mpi_kubectl_image=image)["spec"]["initContainers"]
    assert ("command" in ours) == copies
