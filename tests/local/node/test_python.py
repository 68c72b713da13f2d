"""A pod sees the user's Python packages, and what it installs goes with it."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.local.node.conftest import running_node
from tests.local.node.harness import container

SHOW = "python -c 'import library; print(library.VERSION)'"


def wheel(folder, name, version, code, script=False):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": code,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n" * script,
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: path.stat().st_mtime_ns for path in files}


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for version in "12":
        wheel(folder, "library", version, f"VERSION = {version}")
    launch = "def main():\n import library\n print('launched', library.VERSION)"
    wheel(folder, "launcher", "1", launch, script=True)
    wheel(folder, "extra", "1", "def main(): print('extra')", script=True)
    return folder


@pytest.fixture(scope="module", params=["", "1"], ids=["namespaces", "no namespaces"])
def node_variables(request, wheels, tmp_path_factory):
    return {
        "MUSTER_NO_NAMESPACES": request.param,
        "HOME": str(tmp_path_factory.mktemp("home")),
        # Should the node fail at its job, these two keep the machine's own Python from harm.
        "PIP_REQUIRE_VIRTUALENV": "1",
        "UV_PYTHON": "/no/such/python",
        "PIP_NO_INDEX": "1",
        "PIP_QUIET": "2",
        "PIP_FIND_LINKS": str(wheels),
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": str(wheels),
    }


@pytest.fixture(scope="module")
def users(node_variables, wheels, tmp_path_factory):
    """An environment with `library` 2 and `launcher`. It borrows pip and Muster from ours."""
    prefix = tmp_path_factory.mktemp("user") / "my venv"
    venv.create(prefix, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    (packages / "borrowed.pth").write_text("\n".join(sys.path))
    install = [prefix / "bin/python", "-m", "pip", "install", "library", "launcher"]
    subprocess.run(install, env=os.environ | node_variables, check=True)
    (prefix / "pip.conf").write_text(f"[global]\nretries = 7\n[install]\ntarget = {packages}\n")
    return prefix


@pytest.fixture(scope="module")
def node(plane, node_variables, users, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("workdir")
    yield from running_node(plane, workdir, node_variables, users / "bin/python")


@pytest.fixture(autouse=True)
def _the_users_files_do_not_change(users, node_variables):
    def everything():
        return contents(users) | contents(Path(node_variables["HOME"], ".local"))

    before = everything()
    yield
    assert everything() == before


async def test_a_downgrade_is_seen_by_the_pods_scripts_and_by_no_other_pod(cluster):
    first = container(f"{SHOW}; python -m pip install library==1 extra", "first")
    main = container(f'{SHOW}; PYTHONPATH=. launcher; python "`command -v launcher`"; extra')
    output = await cluster.output(main, initContainers=[first])
    assert output == "1\nlaunched 1\nlaunched 1\nextra\n"
    assert await cluster.log(container="first") == "2\n"

    other = container(f"{SHOW}; command -v extra || echo none")
    assert await cluster.output(other, name="other") == "2\nnone\n"


async def test_pip_with_user_installs_into_the_pod(cluster):
    assert await cluster.output(container(f"pip install --user library==1; {SHOW}")) == "1\n"


async def test_the_environments_own_pip_settings_hold_but_for_where_to_install(cluster):
    settings = await cluster.output(container("PIP_QUIET=0 pip config list"))
    assert "global.retries='7'" in settings
    assert "install.target" not in settings


async def test_an_uninstall_leaves_the_users_copy(cluster):
    assert await cluster.output(container(f"pip uninstall --yes library; {SHOW}")) == "2\n"


async def test_naming_the_users_interpreter_outright_changes_nothing_either(cluster, users):
    script = f"'{users}/bin/python' -m pip install library==1; '{users}/bin/launcher'"
    assert await cluster.output(container(script)) == "launched 1\n"


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
async def test_uv_installs_into_the_pod(cluster):
    script = f"uv pip install -q library==1; uv pip install -q --system extra; {SHOW}; extra"
    assert await cluster.output(container(script)) == "1\nextra\n"


@pytest.mark.usefixtures("isolated")
async def test_no_other_program_can_change_the_users_packages(cluster, users):
    await cluster.output(container(f"rm -f '{users}'/lib/*/site-packages/library.py || true"))
    assert await cluster.output(container(SHOW), name="other") == "2\n"


async def test_an_environment_without_pip_gets_one_and_only_its_own_packages(cluster, tmp_path):
    venv.create(tmp_path, symlinks=True)
    before = contents(tmp_path)
    listing = "from importlib.metadata import *; print(*sorted(d.name for d in distributions()))"
    script = f'pip install library==1; {SHOW}; command -v launcher; python -c "{listing}"'
    metadata = {"annotations": {"muster.dev/local-python": str(tmp_path / "bin/python")}}
    assert await cluster.output(container(script), metadata=metadata) == "1\nlibrary pip\n"
    assert contents(tmp_path) == before
