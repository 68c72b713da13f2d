"""Kubernetes clients in a pod reach the local cluster, and never the user's own."""

import asyncio
import http.server
import json
import os
import threading

import pytest

from muster.kube.resources import CONFIG_MAPS
from tests.local.node.harness import container, env, python
from tests.support.helm import helm_program
from tests.support.waiting import until

LIST_CONFIG_MAPS = """
from kubernetes import client, config
import sys
{load}
found = client.CoreV1Api().list_namespaced_config_map(sys.argv[1])
print(*(each.metadata.name for each in found.items))
"""


class Production(http.server.BaseHTTPRequestHandler):
    """Stands for the user's real cluster, and for the user's proxy."""

    def do_GET(self):
        self.server.requests.append(self.requestline)
        self.send_error(403)

    do_POST = do_DELETE = do_CONNECT = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Production) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def requests_to_production(server):
    server.requests.clear()
    yield server.requests
    assert server.requests == []


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module", params=["", "1"], ids=["namespaces", "no namespaces"])
def node_variables(request, plane, server, home):
    host = "127.0.0.1" if request.param else "host.muster.internal"
    url = f"http://{host}:{server.server_port}"
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "production",
        "contexts": [{"name": "production", "context": {"cluster": "production"}}],
        "clusters": [{"name": "production", "cluster": {"server": url}}],
    }
    (home / ".kube").mkdir(exist_ok=True)
    for path in (home / ".kube/config", home / "production.json"):
        path.write_text(json.dumps(kubeconfig))
    return {
        "MUSTER_NO_NAMESPACES": request.param,
        "HOME": str(home),
        "PATH": f"{plane.programs}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG": str(home / "production.json"),
        "KUBERNETES_MASTER": url,
        "KUBERNETES_SERVICE_HOST": host,
        "KUBERNETES_SERVICE_PORT": str(server.server_port),
        "HELM_KUBEAPISERVER": url,
        "HELM_KUBECONTEXT": "production",
        "HELM_NAMESPACE": "production",
        "HTTPS_PROXY": f"http://127.0.0.1:{server.server_port}",
    }


async def test_kubectl_acts_on_the_local_cluster_in_containers_hooks_and_probes(cluster):
    def making(name):
        return {"exec": {"command": ["kubectl", "create", "configmap", name]}}

    async def made():
        found = await cluster.client.list_all(CONFIG_MAPS, cluster.namespace)
        return {each["metadata"]["name"] for each in found} - {"kube-root-ca.crt"}

    await cluster.create(CONFIG_MAPS, "old")
    main = container(
        "until kubectl get configmap hook probe; do sleep 0.1; done",
        lifecycle={"postStart": making("hook")},
        startupProbe=making("probe") | {"timeoutSeconds": 30},
    )
    first = container("kubectl delete configmap old", "first")
    await cluster.output(main, initContainers=[first])
    await until(made, lambda names: names == {"hook", "probe"})


async def test_an_empty_kubeconfig_variable_does_not_lead_to_the_users_cluster(cluster):
    main = container("kubectl get pods -o name", env=env(KUBECONFIG=""))
    assert await cluster.output(main) == "pod/pod\n"


@pytest.mark.usefixtures("isolated")
async def test_a_client_that_names_the_default_file_outright_gets_the_local_cluster(cluster):
    script = """kubectl --kubeconfig ~/.kube/config get pods -o name
        unset KUBECONFIG; kubectl get pods -o name"""
    assert await cluster.output(container(script)) == "pod/pod\npod/pod\n"


async def test_helm_and_muster_reach_the_local_cluster(cluster):
    helm = await asyncio.to_thread(helm_program)
    whose = "from muster.kube.kubeconfig import load; print(load().namespace)"
    script = f"{helm} list --short && {helm} env HELM_NAMESPACE && python -c '{whose}'"
    assert (await cluster.output(container(script))).split() == [cluster.namespace] * 2


@pytest.mark.parametrize("load", ["config.load_kube_config()", "config.load_incluster_config()"])
async def test_the_python_client_reaches_the_local_cluster(cluster, node, load):
    pytest.importorskip("kubernetes")
    if "incluster" in load and "namespaces" in node.notices:
        pytest.skip("without a mount namespace, a pod has no service-account token")
    await cluster.create(CONFIG_MAPS, "local")
    # This client sends everything to a proxy if there is one, whatever no_proxy says.
    code = LIST_CONFIG_MAPS.format(load=load)
    main = python(code, args=[cluster.namespace], env=env(HTTPS_PROXY=""))
    assert "local" in (await cluster.output(main)).split()


async def test_in_cluster_credentials_are_the_local_clusters_or_none(cluster, node):
    script = "kubectl --kubeconfig /dev/null get pods -o name 2>&1; echo $KUBERNETES_SERVICE_HOST"
    if "namespaces" in node.notices:
        assert await cluster.output(container("env | grep ^KUBERNETES_ || true")) == ""
    else:
        assert await cluster.output(container(script)) == "pod/pod\n127.0.0.1\n"


async def test_a_pod_that_sets_kubeconfig_itself_gets_that_cluster(
    cluster, home, requests_to_production
):
    variables = env(KUBECONFIG=str(home / ".kube/config"))
    await cluster.start(container("kubectl get --raw /version", env=variables))
    await cluster.finished()
    assert any("/version" in each for each in requests_to_production)
    requests_to_production.clear()


async def test_pods_share_the_home_folder_and_what_they_write_there_stays(cluster, home):
    new, old = cluster.namespace, home / f"old-{cluster.namespace}"
    old.write_text("one\n")
    waiting = f"until [ -e ~/{new}/first ]; do sleep 0.05; done; touch ~/{new}/second"
    await cluster.start(container(waiting), name="second")
    writing = f"""echo two >>~/{old.name}; mkdir ~/{new}; touch ~/{new}/first
        until [ -e ~/{new}/second ]; do sleep 0.05; done"""
    await cluster.output(container(writing))
    await cluster.result("second")

    assert sorted(path.name for path in (home / new).iterdir()) == ["first", "second"]
    assert old.read_text() == "one\ntwo\n"
    assert "production" in (home / ".kube/config").read_text()


async def test_a_file_in_the_home_folder_can_be_renamed_to_a_backup(cluster, home):
    name = f"model-{cluster.namespace}"
    (home / name).write_text("old")
    await cluster.output(container(f"cd; mv {name} {name}.bak; printf new >{name}"))
    assert [(home / each).read_text() for each in (name, f"{name}.bak")] == ["new", "old"]
