"""What the image installs is enough for what it runs. This needs no real node."""

import subprocess
import sys
import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.cluster.supplies import OPERATOR_NEEDS, REPOSITORY
from tests.support.jobs import pytorch_job
from tests.support.operators import operator_process

# An entry of None in sys.modules would not do, because a library may take that as "imported".
HIDE_AND_RUN = """
import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in {absent} else find(name, *rest)
from muster.cli.main import main
main()
"""


def listed():
    return {line for line in OPERATOR_NEEDS.read_text().splitlines() if not line.startswith("#")}


def names_in(requirements):
    found = map(Requirement, requirements or [])
    wanted = [each for each in found if not each.marker or each.marker.evaluate({"extra": ""})]
    return {canonicalize_name(each.name) for each in wanted}


def with_all_they_need(names):
    return names.union(*(with_all_they_need(names_in(metadata.requires(name))) for name in names))


def as_in_the_image():
    """Python's arguments for a `muster` that can import nothing else."""
    present = with_all_they_need(listed()) | {"muster-operator"}
    absent = [
        module
        for module, owners in metadata.packages_distributions().items()
        if not present & set(map(canonicalize_name, owners))
    ]
    assert "pyroute2" in absent
    return "-c", HIDE_AND_RUN.format(absent=absent)


def test_the_list_is_the_projects_less_the_local_clusters():
    local = {"filelock", "platformdirs", "py-rattler", "pyroute2"}
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert listed() == names_in(project["dependencies"]) - local


def test_the_operator_and_the_release_need_no_more(plane, api):
    start = as_in_the_image()
    api.create(pytorch_job(Worker=1))
    with operator_process(plane.kubeconfig, api.namespace, start=start) as operator:
        operator.until(lambda: api.list("Pod"))
        assert operator.stop() == 0

    flags = [f"--kubeconfig={plane.kubeconfig}", f"--namespace={api.namespace}"]
    subprocess.run([sys.executable, *start, "release", *flags], check=True)
    assert "finalizers" not in api.list("Pod")[0]["metadata"]
