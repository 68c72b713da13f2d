"""A client that makes the same requests as Muster, and decides nothing.

It shows how much of Muster's distance from the floor is the cost of those requests: job objects,
a status, watches and full-sized pods, all through Muster's HTTP client. Its pods and Services are
encoded beforehand, and it does not decode what it watches.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from bench.speed import jobs
from bench.speed.testbed import NAMESPACE, RESOURCES, Testbed
from muster.api.fields import Json
from muster.kube.resources import PODS, SERVICES, Resource

Call = Callable[[], Awaitable[object]]

_CREATED = {"conditions": [{"type": "Created", "status": "True"}]}


@asynccontextmanager
async def watching(testbed: Testbed, kind: str) -> AsyncIterator[None]:
    async def drain(resource: Resource) -> None:
        page = await anext(testbed.client.pages(resource, NAMESPACE))
        query = {"watch": "true", "resourceVersion": page.metadata.resource_version}
        async for _ in testbed.client.transport.stream(resource.path(NAMESPACE), query, None):
            pass
        raise SystemExit("the server closed a watch, which would make this client look cheaper")

    async with asyncio.TaskGroup() as tasks:
        watches = [tasks.create_task(drain(each)) for each in (PODS, SERVICES, RESOURCES[kind])]
        yield
        for watch in watches:
            watch.cancel()


def start(testbed: Testbed, manifest: Json) -> Call:
    """Return a call that submits the job, writes its status once, and creates its objects."""
    resource, name = RESOURCES[manifest["kind"]], manifest["metadata"]["name"]
    posts = testbed.posts(jobs.rendered(manifest))

    async def call() -> None:
        stored = await testbed.client.create(resource, NAMESPACE, manifest)
        seen = {"name": name, "resourceVersion": stored["metadata"]["resourceVersion"]}
        body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": seen}
        await testbed.client.raw.replace(
            resource, NAMESPACE, name, body | {"status": _CREATED}, "status"
        )
        for post in posts:
            await post()

    return call
