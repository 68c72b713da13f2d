"""The floor: the cheapest client that we could write to create a job's pods and Services.

It opens its connections and encodes whole HTTP requests before the clock starts. It asks for
answers in protobuf, which the server encodes fastest, and reads no more of them than their status.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import msgspec
from yarl import URL

from bench.speed.testbed import NAMESPACE, RESOURCES, Testbed
from muster.api.fields import Json
from muster.kube import kubeconfig

# These variables are all that `python train.py` needs to find its peers.
NEEDED_VARIABLES = {"TF_CONFIG", "MUSTER_TF_CLUSTER"}
NEEDED_VARIABLES |= {"MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK"}


def smallest(rendered: Json) -> Json:
    """Cut an object that Muster would create down to what the training cannot run without."""
    name = rendered["metadata"]["name"]
    head = {"apiVersion": "v1", "kind": rendered["kind"], "metadata": {"name": name}}
    if rendered["kind"] == "ConfigMap":
        return head | {"data": rendered["data"]}
    if rendered["kind"] == "Service":
        return head | {"spec": {"clusterIP": "None", "selector": {"pod": name}}}
    [main] = rendered["spec"]["containers"]
    container = {field: main[field] for field in ("name", "image", "command", "resources")}
    container["env"] = [each for each in main["env"] if each["name"] in NEEDED_VARIABLES]
    head["metadata"]["labels"] = {"pod": name}
    return head | {"spec": {"restartPolicy": "Never", "containers": [container]}}


class Floor:
    def __init__(self, headers: str) -> None:
        self._headers = headers
        self.connections: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    def creations(self, objects: Iterable[Json]) -> list[bytes]:
        return [
            self._encode(
                f"POST {RESOURCES[each['kind']].path(NAMESPACE)}?fieldValidation=Ignore",
                msgspec.json.encode(smallest(each)),
            )
            for each in objects
        ]

    def deletions(self, objects: Iterable[Json]) -> list[bytes]:
        paths = (RESOURCES[o["kind"]].path(NAMESPACE, o["metadata"]["name"]) for o in objects)
        return [self._encode(f"DELETE {path}", b"") for path in paths]

    async def send(self, requests: Iterable[bytes]) -> None:
        """Send the requests in order, with one in flight on each connection."""
        waiting = iter(requests)

        async def work(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            for request in waiting:
                writer.write(request)
                await skip_answer(reader)

        await asyncio.gather(*(work(*each) for each in self.connections))

    def _encode(self, method_and_path: str, body: bytes) -> bytes:
        head = f"{method_and_path} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n"
        return head.encode() + body


async def skip_answer(reader: asyncio.StreamReader) -> None:
    """Read past one HTTP response. A refusal ends the run, as it would make the floor look fast."""
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    if not head.startswith(b"http/1.1 2"):
        raise SystemExit(f"the API server refused a request of the floor:\n{head.decode()}")
    if length := head.partition(b"\r\ncontent-length:")[2].partition(b"\r\n")[0]:
        await reader.readexactly(int(length))
        return
    while chunk_size := int(await reader.readline(), 16):
        await reader.readexactly(chunk_size + 2)
    await reader.readline()


@asynccontextmanager
async def connect(testbed: Testbed, connections: int) -> AsyncIterator[Floor]:
    server = URL(kubeconfig.load(testbed.plane.kubeconfig).cluster.server)
    identity = await testbed.client.transport.credentials.current()
    headers = {
        "Host": server.authority,
        "Content-Type": "application/json",
        "Accept": "application/vnd.kubernetes.protobuf",
    } | ({"Authorization": f"Bearer {identity.token}"} if identity.token else {})
    floor = Floor("".join(f"{name}: {value}\r\n" for name, value in headers.items()))
    try:
        for _ in range(connections):
            opened = await asyncio.open_connection(server.host, server.port, ssl=identity.tls)
            floor.connections.append(opened)
        yield floor
    finally:
        for _, writer in floor.connections:
            writer.transport.abort()
