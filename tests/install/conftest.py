from contextlib import AsyncExitStack

import pytest

from muster.install.crds import crds
from muster.install.deployments import DEPLOYMENTS
from muster.kube import kubeconfig
from muster.kube.resources import CRDS, Resource
from muster.local.control_plane import control_plane
from tests.support.access import RBAC
from tests.support.in_process import cli
from tests.support.real import Api
from tests.support.schedulers import pod_group_crd

KINDS = [
    CRDS,
    DEPLOYMENTS,
    Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    Resource("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors"),
    Resource(f"{RBAC}/v1", "ClusterRole", "clusterroles", namespaced=False),
    Resource(f"{RBAC}/v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False),
]


def monitoring_crd(kind):
    body, plural = pod_group_crd("monitoring.coreos.com", "v1"), f"{kind.lower()}s"
    body["metadata"]["name"] = f"{plural}.monitoring.coreos.com"
    body["spec"]["names"] = {"kind": kind, "plural": plural}
    return body


@pytest.fixture(scope="module")
def own_cluster(background, tmp_path_factory):
    """A control plane to install into, with Muster's CRDs as the first release left them."""
    unmarked = [each | {"metadata": {"name": each["metadata"]["name"]}} for each in crds()]
    definitions = [*unmarked, *map(monitoring_crd, ["ServiceMonitor", "PrometheusRule"])]
    folder, objects = tmp_path_factory.mktemp("own"), [(CRDS, each) for each in definitions]
    stack = AsyncExitStack()
    starting = control_plane(folder, scheduler=False, controllers=(), objects=objects)
    yield background(stack.enter_async_context(starting))
    background(stack.aclose())


@pytest.fixture
def site(background, own_cluster):
    """Calls to that cluster. Whatever a test installs with `site.muster` is removed after it."""
    api = Api(background, kubeconfig.load(own_cluster.kubeconfig), "default")
    api.resources |= {each.kind: each for each in KINDS}
    api.muster = lambda *arguments: cli(*arguments, "--kubeconfig", own_cluster.kubeconfig)
    yield api
    for account in background(api.client.list_all(api.resources["ServiceAccount"])):
        if account["metadata"]["name"] == "muster":
            api.muster("uninstall", "-n", account["metadata"]["namespace"])
    api.close()
