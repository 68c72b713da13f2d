"""`python -m muster.local.node --folder CLUSTER --workdir FOLDER`"""

import argparse
import asyncio
import resource
from contextlib import suppress
from pathlib import Path

from muster.local.node import kubelet
from muster.local.node.machine import NODE_FOLDER, Machine
from muster.local.node.sandboxes.privilege import gain_privilege
from muster.local.node.shutdown import Shutdown

OPEN_FILES = 65536


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m muster.local.node")
    parser.add_argument("--folder", type=Path, required=True, help="the cluster's folder")
    parser.add_argument("--workdir", type=Path, required=True, help="where containers start")
    parser.add_argument(
        "--share-port", type=int, action="append", default=[], help="a loopback port for pods"
    )
    arguments = parser.parse_args()
    _allow_many_files()
    cluster = arguments.folder.resolve()
    # nvidia-smi may load the driver through a setuid program, which a user namespace rules out.
    machine = Machine(
        cluster / NODE_FOLDER, arguments.workdir.resolve(), shared_ports=tuple(arguments.share_port)
    )
    why_shared = gain_privilege()
    asyncio.run(_run(cluster, machine, why_shared))


async def _run(cluster: Path, machine: Machine, why_shared: str) -> None:
    shutdown = Shutdown()
    shutdown.listen()
    await kubelet.run(cluster, machine, why_shared, shutdown)


def _allow_many_files() -> None:
    """The usual 1,024 would not last for a full node."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))


if __name__ == "__main__":
    main()
