"""Finding GPUs and lending them, with a script in the place of nvidia-smi."""

import os

import pytest

from muster.local.node import nvidia
from muster.local.node.gpus import RESOURCE, Allocation, Gpus
from muster.local.node.objects.container import Container, Resources
from muster.local.node.objects.metadata import Metadata
from muster.local.node.objects.pod import Pod, PodSpec
from tests.local.node.harness import TWO_GPUS, nvidia_smi

VARIABLE = "CUDA_VISIBLE_DEVICES"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    return lambda script: monkeypatch.setenv("PATH", nvidia_smi(tmp_path, script))


def asking(name, count, **fields):
    return Container(name, resources=Resources(limits={RESOURCE: str(count)}), **fields)


def test_the_driver_lists_them(driver):
    driver(TWO_GPUS)
    assert nvidia.find_devices() == ["0", "1"]


def test_a_machine_without_the_driver_has_none_and_says_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)})
    gpus = Gpus.of_this_machine()
    assert (gpus.devices, gpus.notices) == ([], {})


@pytest.mark.parametrize(
    ("value", "devices"),
    [
        ("3, 1,3", ["3", "1"]),
        ("GPU-8932f937,MIG-c7384736", ["GPU-8932f937", "MIG-c7384736"]),
        ("0,2,-1,1", ["0", "2"]),
        ("NoDevFiles", []),
        ("", []),
    ],
)
def test_the_users_variable_comes_first_and_is_read_as_cuda_does(
    driver, monkeypatch, value, devices
):
    driver(TWO_GPUS)
    monkeypatch.setenv(VARIABLE, value)
    assert nvidia.find_devices() == devices


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (f"{TWO_GPUS}\necho Unknown Error; exit 15", "exited with 15 (Unknown Error)"),
        ("exit 9", "exited with 9 (without saying why)"),
    ],
)
def test_a_broken_driver_is_named(driver, script, words):
    driver(script)
    gpus = Gpus.of_this_machine()
    assert gpus.devices == []
    assert words in gpus.notices["gpus"]


def test_a_driver_that_hangs_is_given_up(driver, monkeypatch):
    driver("exec sleep 600")
    monkeypatch.setattr(nvidia, "TIMEOUT_SECONDS", 0.05)
    assert "gave no answer in 0.05 s" in Gpus.of_this_machine().notices["gpus"]


async def test_only_containers_that_never_run_together_share_a_gpu():
    steps = [asking("first", 1), asking("sidecar", 1, restart_policy="Always"), asking("last", 3)]
    pod = Pod(Metadata("pod"), PodSpec([asking("a", 1), asking("b", 0), asking("c", 1)], steps))
    async with Gpus("01234").allocate(pod) as allocation:
        shares = {name: "".join(devices) for name, devices in allocation.by_container.items()}
    assert shares == {"first": "0", "sidecar": "0", "last": "123", "a": "1", "b": "", "c": "2"}


async def test_with_no_gpu_the_variable_is_left_alone():
    main = asking("main", 0)
    async with Gpus([]).allocate(Pod(Metadata("pod"), PodSpec([main]))) as allocation:
        assert allocation.variables(main, {VARIABLE: "0"}) == {}


@pytest.mark.parametrize(
    ("declared", "seen"),
    [
        ("1,0", "GPU-b,4"),
        ("0,1,2,3", "4,GPU-b"),
        ("GPU-b", "GPU-b"),
        ("4", ""),
        ("-1", ""),
        ("", ""),
    ],
)
def test_a_containers_own_value_picks_among_its_own_gpus(declared, seen):
    allocation = Allocation({"main": ["4", "GPU-b"]})
    assert allocation.variables(Container("main"), {VARIABLE: declared}) == {VARIABLE: seen}
