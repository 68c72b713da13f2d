"""Within the new namespaces: start the cluster, and run a command that can reach it."""

import asyncio
import os
import sys
from functools import partial
from pathlib import Path

from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.resources import NODES
from muster.local import programs
from muster.local.control_plane import control_plane, true_condition
from muster.local.control_plane.pki import ensure_pki
from muster.local.errors import LocalError
from muster.local.files.home import cache_home, make_private
from tests.cluster import images, node, supplies

FOLDER = Path("/run/cluster")
API_FLAGS = {
    "bind-address": "0.0.0.0",
    "advertise-address": node.ADDRESS,
    "endpoint-reconciler-type": "lease",
}


async def main(command):
    base_files, wheels = supplies.base_files(), supplies.wheels()
    _move_home()
    sources = base_files, wheels, await programs.fetch()
    building = asyncio.create_task(asyncio.to_thread(images.build, *sources))
    (make_private(FOLDER) / "logs").symlink_to("/run/logs")
    node.prepare_network()
    ensure_pki(FOLDER / "pki", [node.ADDRESS, node.API_SERVICE_ADDRESS])
    async with control_plane(FOLDER, api_flags=API_FLAGS) as plane:
        plane.components.start(node.containerd(FOLDER))
        await plane.components.until(
            "containerd", partial(node.serves_cri, plane.components["containerd"])
        )
        for part in (node.kubelet, node.kube_proxy, node.coredns):
            plane.components.start(part(FOLDER))
        async with Client(kubeconfig.load(plane.kubeconfig)) as client:

            async def ready():
                return true_condition(await client.get(NODES, None, node.NAME), "Ready")

            await plane.components.until("kubelet", ready)
        await building
        images.load()
        variables = {"KUBECONFIG": str(plane.kubeconfig), "MUSTER_TEST_CLUSTER": "1"}
        process = await asyncio.create_subprocess_exec(*command, env=os.environ | variables)
        return await process.wait()


def _move_home():
    """The host's is read-only here."""
    links = make_private(Path("/run/muster/programs"))
    for fetched in (cache_home() / "programs").iterdir():
        (links / fetched.name).symlink_to(fetched)
    os.environ["MUSTER_HOME"] = str(links.parent)


if __name__ == "__main__":
    try:
        sys.exit(asyncio.run(main(sys.argv[1:])))
    except LocalError as error:
        sys.exit(f"The test cluster did not start: {error}")
