"""Looking at a cluster from outside: its processes, its files and its API."""

from contextlib import suppress
from pathlib import Path

from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.resources import PODS
from tests.support.waiting import until


def processes_in(folder: Path) -> dict[int, str]:
    """The command lines, by pid, of the processes that work somewhere under `folder`."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
    return found


def pid_of(program: str, folder: Path) -> int:
    (pid,) = (pid for pid, command in processes_in(folder).items() if program in command)
    return pid


def names_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir())


def connect(config: Path) -> Client:
    return Client(kubeconfig.load(config))


async def run_a_pod(config: Path, name: str) -> None:
    """Start a pod that never ends by itself, and wait until its output can be read."""
    container = {"name": "main", "image": "none", "command": ["sh", "-c", "echo hi; sleep 9999"]}
    pod = {"metadata": {"name": name}, "spec": {"containers": [container]}}
    async with connect(config) as client:
        await client.create(PODS, "default", pod)

        async def has_spoken():
            with suppress(ApiError):
                return await client.transport.request("GET", PODS.path("default", name, "log"))

        assert await until(has_spoken) == b"hi\n"
