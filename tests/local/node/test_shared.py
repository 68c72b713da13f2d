"""Without user namespaces, pods share the host's loopback."""

import subprocess
import sys

import pytest

from muster.kube.resources import CONFIG_MAPS
from tests.local.node.harness import container, env, python

SERVER = """
import os, socket
server = socket.create_server((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
server.accept()[0].sendall(os.environ["HOSTNAME"].encode())
"""
CLIENT = """
import socket, sys, time
host, port = sys.argv[1].split(":")
while True:
    try:
        sys.exit(print(socket.create_connection((host, port)).recv(99).decode()))
    except OSError:
        time.sleep(0.05)
"""


@pytest.fixture(scope="module")
def node_variables():
    return {"MUSTER_NO_NAMESPACES": "1"}


@pytest.fixture
async def owned(cluster):
    """The metadata of a pod whose owner is called `job`."""
    uid = (await cluster.create(CONFIG_MAPS, "job"))["metadata"]["uid"]
    return {
        "ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "job", "uid": uid}]
    }


def test_the_node_loads_without_the_library_for_network_namespaces():
    code = "import sys; sys.modules['pyroute2'] = None; import muster.local.node.__main__"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_node_says_so(node):
    assert "MUSTER_NO_NAMESPACES is set" in node.notices["namespaces"]


async def test_two_pairs_on_one_declared_port_meet_although_the_servers_come_late(cluster, owned):
    for n in 0, 1:
        client = python(CLIENT, args=[f"job-master-{n}.{cluster.namespace}.svc:23456"])
        await cluster.start(client, name=f"job-worker-{n}", metadata=owned)
        await cluster.until(lambda pod: pod["status"]["phase"] == "Running", f"job-worker-{n}")
    for n in 0, 1:
        server = python(SERVER, env=env(MASTER_ADDR=f"job-master-{n}", MASTER_PORT="23456"))
        await cluster.start(server, name=f"job-master-{n}", metadata=owned)

    for n in 0, 1:
        assert await cluster.result(f"job-worker-{n}") == f"job-master-{n}\n"


async def test_an_init_container_does_not_wait_for_a_name_that_will_never_resolve(cluster, owned):
    await cluster.output(
        container("true", env=env(MASTER_ADDR="job-master-0")),
        initContainers=[container("echo getent hosts job-master-0", "wait")],
        metadata=owned,
    )
    assert await cluster.log(container="wait") == "getent hosts 127.0.0.1\n"


async def test_a_pods_own_address_gets_the_port_that_its_peers_use(cluster):
    address = {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
    variables = [address, *env(OWN="$(IP):80", SEEN=f"pod.{cluster.namespace}.svc:80")]
    ip, own, seen = (await cluster.output(container("echo $IP $OWN $SEEN", env=variables))).split()
    assert (ip, own) == ("127.0.0.1", seen)


async def test_a_volume_is_refused_unless_its_path_works_as_it_is(cluster, tmp_path):
    volumes = [{"name": "a", "emptyDir": {}}, {"name": "b", "hostPath": {"path": str(tmp_path)}}]
    mounts = [{"name": "a", "mountPath": "/dev/shm"}, {"name": "b", "mountPath": str(tmp_path)}]
    await cluster.output(container("true", volumeMounts=mounts), name="fine", volumes=volumes)

    mounts = [{"name": "a", "mountPath": "/train"}]
    await cluster.start(container("true", volumeMounts=mounts), volumes=volumes)
    assert "nothing can be mounted at /train" in await cluster.waiting("CreateContainerError")
