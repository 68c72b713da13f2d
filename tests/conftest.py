"""One real control plane for the whole run, and a namespace of it for each test."""

import itertools
import signal
from contextlib import AsyncExitStack

import hypothesis
import pytest

from muster.install.crds import crds
from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.local.files.home import cache_home, make_private
from tests.extended import is_extended
from tests.support.paper import PaperWorld
from tests.support.planes import own_plane
from tests.support.real import Api, Background, RealWorld
from tests.support.schedulers import POD_GROUP_CRDS

pytest_plugins = ["tests.support.kueue.fixtures"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# With no scheduler and no node controllers, pods do only what a test makes them do.
CONTROLLERS = ["garbagecollector", "job", "namespace", "resourcequota"]
_definitions = {}
_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--extended", choices=["no", "only"], help="the tests of tests/extended.py")


def pytest_configure():
    # A command inherits an ignored signal, as in the background or under nohup, but no handler.
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(config, items):
    if choice := config.getoption("--extended"):
        wanted = choice == "only"
        config.hook.pytest_deselected(items=[each for each in items if is_extended(each) != wanted])
        items[:] = [each for each in items if is_extended(each) == wanted]


@pytest.fixture(scope="session", autouse=True)
def _home_for_tests(tmp_path_factory):
    """Tests share the developer's downloads, but never touch their clusters or kept claims."""
    home = tmp_path_factory.mktemp("home")
    for shared in ("programs", "locks"):
        (home / shared).symlink_to(make_private(cache_home() / shared))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUSTER_HOME", str(home))
        yield


@pytest.fixture(scope="session")
def background():
    loop = Background()
    yield loop
    loop.close()


@pytest.fixture(scope="session")
def plane(background, tmp_path_factory):
    starting = own_plane(tmp_path_factory.mktemp("plane"), [*crds(), *POD_GROUP_CRDS], CONTROLLERS)
    stack = AsyncExitStack()
    yield background(stack.enter_async_context(starting))
    background(stack.aclose())


@pytest.fixture(scope="session")
def config(plane):
    return kubeconfig.load(plane.kubeconfig)


@pytest.fixture
def api(background, config):
    """Plain calls to the API server, in a new namespace, with no operator."""
    api = Api(background, config, f"test-{next(_numbers)}")
    api.create({"kind": "Namespace", "metadata": {"name": api.namespace}})
    api.create({"kind": "ServiceAccount", "metadata": {"name": "default"}})
    yield api
    api.close()


@pytest.fixture
def namespace(api):
    return api.namespace


@pytest.fixture
async def kube(config):
    async with Client(config) as client:
        yield client


@pytest.fixture
def real(background, config, namespace):
    world = RealWorld(background, config, namespace, _definitions)
    yield world
    world.close()


@pytest.fixture
def paper():
    world = PaperWorld()
    yield world
    world.close()


@pytest.fixture(params=["paper", "real"])
def world(request):
    """Tells the test's story twice: without I/O, and on the real API server."""
    return request.getfixturevalue(request.param)
