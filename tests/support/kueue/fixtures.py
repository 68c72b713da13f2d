"""Worlds that have Kueue, as `world.kueue`. They never use the control plane of the other tests."""

import itertools
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager
from typing import NamedTuple

import pytest

from muster.install.crds import crds
from muster.kube import kubeconfig
from tests.support.kueue import on_server, program
from tests.support.kueue.administrator import Kueue
from tests.support.kueue.in_memory import KueueInMemory
from tests.support.kueue.setups import AS_SHIPPED
from tests.support.planes import own_plane
from tests.support.real import Api, RealWorld

_numbers = itertools.count()


class KueuePlane(NamedTuple):
    kubeconfig: object
    runner: object
    definitions: dict


@contextmanager
def _plane(background, folder, crds_of_kueue, controllers):
    with ExitStack() as stack:
        stopping = AsyncExitStack()
        starting = own_plane(folder, [*crds(), *crds_of_kueue], controllers)
        plane = background(stopping.enter_async_context(starting))
        stack.callback(lambda: background(stopping.aclose()))
        api = stack.enter_context(closing(Api(background, kubeconfig.load(plane.kubeconfig), "")))
        if program.PROGRAM:
            runner = program.KueueProgram(
                background, api.client, plane.kubeconfig, folder / "kueue"
            )
        else:
            runner = on_server.KueueOnServer(background, api.client, plane)
        yield KueuePlane(plane.kubeconfig, stack.enter_context(closing(runner)), {})


@contextmanager
def _world(background, plane):
    config, namespace = kubeconfig.load(plane.kubeconfig), f"queued-{next(_numbers)}"
    with closing(Api(background, config, namespace)) as api:
        api.create({"kind": "Namespace", "metadata": {"name": namespace}})
        api.create({"kind": "ServiceAccount", "metadata": {"name": "default"}})
    with closing(RealWorld(background, config, namespace, plane.definitions)) as world:
        world.kubeconfig, plane.runner.namespace = plane.kubeconfig, namespace
        Kueue(world, plane.runner)
        yield world


@pytest.fixture
def kueue_setup():
    """Override this to start a module's Kueue with another configuration."""
    return AS_SHIPPED


@pytest.fixture(scope="session")
def kueue_plane(background, tmp_path_factory):
    # The garbage collector looks for new kinds only every 30 s, so it starts after the CRDs.
    definitions = program.definitions() if program.PROGRAM else on_server.definitions()
    folder = tmp_path_factory.mktemp("kueue")
    with _plane(background, folder, definitions, ["garbagecollector"]) as plane:
        yield plane


@pytest.fixture
def real_with_kueue(background, kueue_plane, kueue_setup):
    """A `RealWorld` with Kueue running. Commands reach its cluster with `world.kubeconfig`."""
    with _world(background, kueue_plane) as world:
        world.kueue.start(kueue_setup)
        yield world
        world.kueue.remove_queues()


@pytest.fixture
def real_before_kueue(background, tmp_path):
    """A `RealWorld` on a control plane of its own. `world.kueue.start()` installs Kueue."""
    with (
        _plane(background, tmp_path / "plane", [], []) as plane,
        _world(background, plane) as world,
    ):
        yield world


@pytest.fixture
def paper_before_kueue(paper):
    """A `PaperWorld` in which `world.kueue.start()` installs Kueue."""
    Kueue(paper, KueueInMemory(paper.store, paper.now))
    return paper


@pytest.fixture
def paper_with_kueue(paper_before_kueue, kueue_setup):
    paper_before_kueue.kueue.start(kueue_setup)
    return paper_before_kueue
