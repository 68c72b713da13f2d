"""The node's name and folders, and the resources that it offers."""

import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from muster.local.node.gpus import RESOURCE, Gpus
from muster.local.node.python.installation import Installations

NODE_NAME = "local"
NODE_FOLDER = "node"
"""The name of the node's folder within the cluster's folder."""
NODE_ADDRESS = "127.0.0.1"
MOST_PODS = 250
NOTICE_PREFIX = "muster.dev/notice."
"""The prefix of the Node annotations that carry notices for the user."""


@dataclass(frozen=True)
class Machine:
    folder: Path
    """The node's own files."""
    workdir: Path
    """Where containers start, unless their pod was submitted from another folder."""
    gpus: Gpus = field(default_factory=Gpus.of_this_machine, compare=False)
    pythons: Installations = field(default_factory=Installations, compare=False)
    shared_ports: tuple[int, ...] = ()
    """Ports of the host's loopback that each pod has on its own too, besides the API server's."""

    @property
    def kubeconfig(self) -> Path:
        return self.folder.parent / "kubeconfig"

    @property
    def capacity(self) -> dict[str, str]:
        return {
            "cpu": str(len(os.sched_getaffinity(0))),
            "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') // 1024}Ki",
            "ephemeral-storage": f"{shutil.disk_usage(self.folder).total // 1024}Ki",
            "pods": str(MOST_PODS),
            RESOURCE: str(len(self.gpus.devices)),
        }

    @property
    def notices(self) -> dict[str, str]:
        images = (
            f"Images are not pulled: pods run as processes with the Python of {sys.prefix}, "
            f"in {self.workdir}."
        )
        return {"images": images, **self.gpus.notices}
