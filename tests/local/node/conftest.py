"""One real control plane for all of these tests, and a real node for each module."""

import asyncio
import sys
import uuid
from contextlib import AsyncExitStack

import pytest

from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.resources import NAMESPACES, PODS, SERVICE_ACCOUNTS
from muster.local.control_plane import control_plane
from tests.local.node.harness import Cluster, Node


@pytest.fixture(scope="package")
def plane(tmp_path_factory):
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        folder = tmp_path_factory.mktemp("cluster")
        yield runner.run(stack.enter_async_context(control_plane(folder)))
        runner.run(stack.aclose())


@pytest.fixture(scope="module")
def node_variables():
    """A module overrides this to add to the environment that the node starts with."""
    return {}


@pytest.fixture(scope="module")
def node(plane, node_variables, tmp_path_factory):
    yield from running_node(plane, tmp_path_factory.mktemp("workdir"), node_variables)


def running_node(plane, workdir, variables, python=sys.executable):
    node = Node(plane.kubeconfig.parent, workdir, variables, python)
    asyncio.run(node.start())
    yield node
    node.stop()
    assert "Traceback" not in node.log.read_text()


@pytest.fixture
async def cluster(plane, node):
    """A namespace for this test alone."""
    async with Client(kubeconfig.load(plane.kubeconfig)) as client:
        name = f"test-{uuid.uuid4().hex[:8]}"
        await client.create(NAMESPACES, None, {"metadata": {"name": name}})
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
        await client.apply(SERVICE_ACCOUNTS, name, "default", account)
        yield Cluster(client, name, plane)
        await client.transport.request("DELETE", PODS.path(name), {"gracePeriodSeconds": 0})


@pytest.fixture
def isolated(node):
    if "namespaces" in node.notices:
        pytest.skip(node.notices["namespaces"])
