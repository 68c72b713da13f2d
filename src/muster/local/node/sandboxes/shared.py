"""Pods without namespaces: they share the host's files and loopback, with a port each."""

import os
import random
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from muster.local.node.errors import UnsupportedError
from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod
from muster.local.node.sandboxes import proxies
from muster.local.node.sandboxes.names import Names
from muster.local.node.sandboxes.rewriting import LOOPBACK, Peer, Rewriter
from muster.local.node.sandboxes.sandbox import Launch, Mount, connected

# Below the ports that the kernel gives to outgoing connections, so that a free one stays free.
PORTS = range(10000, 32768)

# gloo and torchrun would otherwise offer their peers whatever the host's name resolves to.
STAY_ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "PET_LOCAL_ADDR": LOOPBACK}

# Muster's supervisor finds its files beside its script, so it can run from wherever they are.
SUPERVISOR_FOLDER = "/var/run/muster"


class Ports:
    """Assigns a loopback port to an address at its first mention, even before its pod exists."""

    def __init__(self) -> None:
        self.given: dict[tuple[Peer, int], int] = {}
        # Each cluster starts at a random port, so that two on one machine rarely collide.
        self._last = random.randrange(len(PORTS))

    def port_for(self, peer: Peer, port: int) -> int:
        if (peer, port) not in self.given:
            self.given[peer, port] = self._next_free()
        return self.given[peer, port]

    def _next_free(self) -> int:
        for _ in PORTS:
            self._last = (self._last + 1) % len(PORTS)
            with socket.socket() as trial:
                try:
                    trial.bind((LOOPBACK, PORTS[self._last]))
                except OSError:
                    continue
                return PORTS[self._last]
        raise OSError("no port is free")


@dataclass(frozen=True)
class SharedSandbox:
    pod: Pod
    ports: Ports
    rewriter: Rewriter
    address: str = LOOPBACK
    can_mount: bool = False

    @property
    def address_in_variables(self) -> str:
        """A name, so that `$(POD_IP):port` gets the port that peers know as `<pod>:port`."""
        return f"{self.pod.hostname}.{self.pod.metadata.namespace}.svc"

    @property
    def inherited(self) -> Mapping[str, str]:
        return proxies.bypassing({**STAY_ON_LOOPBACK, **os.environ}, [])

    async def share_loopback_port(self, port: int) -> None:
        pass

    def fit(self, container: Container, launch: Launch) -> Launch:
        launch = _with_real_paths_for_supervisor(container, launch)
        for mount in launch.mounts:
            _refuse_if_needed(mount, container)
        # An init container waits for a peer by its bare name, which would never resolve.
        awaited = self._peers() if container in self.pod.spec.init_containers else set()
        variables = self.rewriter.variables(launch.variables)
        return replace(
            launch,
            argv=[self.rewriter.text(word, awaited) for word in launch.argv],
            variables={name: LOOPBACK if v in awaited else v for name, v in variables.items()},
            mounts=[],
        )

    def keep_in_memory(self, folder: Path) -> None:
        pass

    async def connect(self, port: int) -> socket.socket:
        itself = (self.pod.metadata.namespace, self.pod.hostname)
        return await connected(
            socket.socket(), LOOPBACK, self.ports.given.get((itself, port), port)
        )

    def _peers(self) -> set[str]:
        variables = (variable for each in self.pod.spec.containers for variable in each.env)
        values = {variable.name: variable.value for variable in variables}
        hosts = self.rewriter.hosts_in(values)
        hosts |= self.rewriter.hosts_with_ports_in(" ".join(values.values()))
        return hosts | {host.partition(".")[0] for host in hosts}


class SharedSandboxes:
    def __init__(self, names: Names, why: str) -> None:
        self._names = names
        self._ports = Ports()
        self.notices = {
            "namespaces": (
                f"User namespaces are off ({why}): pods share 127.0.0.1 with a port each, "
                "the addresses in their variables are rewritten, and volumes cannot be mounted."
            )
        }

    @asynccontextmanager
    async def open(self, pod: Pod, folder: Path) -> AsyncIterator[SharedSandbox]:
        is_peer = partial(self._names.is_peer, of=pod)
        rewriter = Rewriter(pod.metadata.namespace, is_peer, self._ports.port_for)
        yield SharedSandbox(pod, self._ports, rewriter)


def _with_real_paths_for_supervisor(container: Container, launch: Launch) -> Launch:
    """Give a supervisor the real paths of its script and of the termination message's file."""
    sources = {mount.target: mount.source for mount in launch.mounts}
    if SUPERVISOR_FOLDER not in sources or "--" not in launch.argv:
        return launch
    log, end = container.termination_message_path, launch.argv.index("--")
    real = {
        f"{SUPERVISOR_FOLDER}/start.sh": f"{sources[SUPERVISOR_FOLDER]}/start.sh",
        f"--termination-log={log}": f"--termination-log={sources[log]}",
    }
    argv = [*(real.get(word, word) for word in launch.argv[:end]), *launch.argv[end:]]
    mounts = [mount for mount in launch.mounts if mount.target != SUPERVISOR_FOLDER]
    return replace(launch, argv=argv, mounts=mounts)


def _refuse_if_needed(mount: Mount, container: Container) -> None:
    if mount.target not in (mount.source, "/dev/shm", container.termination_message_path):
        raise UnsupportedError(
            f"nothing can be mounted at {mount.target}, because user namespaces are off; "
            "remove the volumeMount and use a path in your own folder, or turn them on"
        )
