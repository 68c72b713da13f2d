import subprocess

import pytest

from tests.supervisor.harness import AS_PROCESS_1, Container, Operator


@pytest.fixture
def operator():
    server = Operator()
    yield server
    server.close()


@pytest.fixture
def container(operator, tmp_path):
    made = Container(tmp_path, operator.url)
    yield made
    made.close()


@pytest.fixture(params=["process 1", "not process 1", "with an outer /proc"])
def any_container(request, container):
    """The last is how the local node runs a container."""
    if request.param != "not process 1":
        if subprocess.run([*AS_PROCESS_1, "true"]).returncode:
            pytest.skip("this machine refuses user namespaces")
        container.prefix = AS_PROCESS_1
    if request.param == "with an outer /proc":
        container.prefix += ("sh", "-c", '"$@"; exit $?', "sh")
    return container
