"""A real control plane in a folder: etcd, API server, controller manager and scheduler."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from yarl import URL

from muster.kube import kubeconfig
from muster.kube.client import Client, Json
from muster.kube.errors import ConfigError, KubeError
from muster.kube.resources import CRDS, SERVICE_ACCOUNTS, Resource
from muster.local import programs
from muster.local.control_plane.commands import API_SERVER, ETCD_DATA, ControlPlaneCommands
from muster.local.control_plane.etcd_data import discard_if_unused
from muster.local.control_plane.pki import ensure_pki, write_kubeconfig
from muster.local.errors import LocalError, trying_to
from muster.local.files.home import make_private
from muster.local.ports import reserved_port
from muster.local.processes.component_set import ComponentSet

Objects = Sequence[tuple[Resource, Json]]

ALL_CONTROLLERS = ("*",)
# No pod is admitted without this account, and the controller manager would take a moment to create
# it.
DEFAULT_ACCOUNT = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}


@dataclass(frozen=True)
class ControlPlane:
    kubeconfig: Path
    programs: Path
    components: ComponentSet


@asynccontextmanager
async def control_plane(
    folder: Path,
    scheduler: bool = True,
    *,
    objects: Objects = (),
    controllers: Sequence[str] = ALL_CONTROLLERS,
    durable: bool = False,
    api_flags: Mapping[str, str] | None = None,
    before_controllers: Callable[[Client], Awaitable[None]] | None = None,
) -> AsyncIterator[ControlPlane]:
    """Run a control plane, with whatever an earlier one stored in `folder`.

    `objects` are applied before the controller manager starts, because its garbage collector
    looks for new kinds only every 30 s. `controllers` is its `--controllers`; with none it does
    not run. Unless `durable`, writes are not flushed to disk. `api_flags` go to the API server,
    over its usual ones. `before_controllers` has the API server to itself.

    The plane needs no event loop while it runs, only the thread that started it to stay alive.
    """
    commands = ControlPlaneCommands(await programs.fetch(), make_private(folder))
    config, pki = commands.folder / "kubeconfig", commands.folder / "pki"
    with (
        reserved_port(_last_port(config)) as port,
        ComponentSet(commands.folder / "logs") as components,
    ):
        with trying_to("read the local cluster's objects"):
            discard_if_unused(commands.folder / ETCD_DATA)
        components.start(commands.etcd(durable))
        with trying_to("write the local cluster's keys"):
            ensure_pki(pki)
            write_kubeconfig(config, pki, port)
        components.start(commands.api_server(port, api_flags or {}))
        async with Client(kubeconfig.load(config)) as client:
            await _prepare(client, components, objects)
            if before_controllers:
                await before_controllers(client)
        if scheduler:
            components.start(commands.scheduler())
        if controllers:
            components.start(commands.controller_manager(controllers))
        yield ControlPlane(config, commands.programs, components)


async def _prepare(client: Client, components: ComponentSet, objects: Objects) -> None:
    """Wait for the API server, and then apply the CRDs and the other objects, in that order."""
    definitions = [body for resource, body in objects if resource == CRDS]
    others = [(resource, body) for resource, body in objects if resource != CRDS]
    get = partial(client.transport.request, "GET")

    # The API server accepts CRDs a second or more before it is ready, so applying them now saves
    # time.
    await components.until(API_SERVER, partial(get, CRDS.path(), {"limit": 1}))
    for body in definitions:
        await _apply(client, CRDS, body)
    await components.until(API_SERVER, partial(get, "/readyz"))
    await components.until(API_SERVER, partial(_wake_late_definitions, client))
    for body in definitions:
        await components.until(API_SERVER, partial(_established, client, body["metadata"]["name"]))
    for resource, body in [(SERVICE_ACCOUNTS, DEFAULT_ACCOUNT), *others]:
        await _apply(client, resource, body)


async def _apply(client: Client, resource: Resource, body: Json) -> None:
    namespace, name = body["metadata"].get("namespace", "default"), body["metadata"]["name"]
    try:
        await client.apply(resource, namespace, name, body)
    except KubeError as error:
        raise LocalError(f"cannot set up {resource.kind} {name}: {error}") from None


async def _wake_late_definitions(client: Client) -> bool:
    """Make the API server look again at each CRD that is not established, the user's own too.

    It establishes a CRD only on seeing that CRD change. So one whose names were accepted just
    before the server last stopped would otherwise stay as it is for ever.
    """
    change = {"metadata": {"annotations": {"muster.dev/woken-at": str(time.time())}}}
    for definition in await client.list_all(CRDS):
        if not true_condition(definition, "Established"):
            await client.patch(CRDS, None, definition["metadata"]["name"], change)
    return True


async def _established(client: Client, name: str) -> bool:
    return true_condition(await client.get(CRDS, None, name), "Established") is not None


def true_condition(found: Json | None, name: str) -> Json | None:
    conditions = (found or {}).get("status", {}).get("conditions") or []
    return next((c for c in conditions if (c["type"], c["status"]) == (name, "True")), None)


def _last_port(config: Path) -> int:
    try:
        return URL(kubeconfig.load(config).cluster.server).port or 0
    except ConfigError:
        return 0
