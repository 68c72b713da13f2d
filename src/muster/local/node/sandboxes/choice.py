"""Choosing between isolated sandboxes, where the machine allows them, and shared ones."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from muster.local.node.sandboxes.names import Names
from muster.local.node.sandboxes.sandbox import Sandboxes
from muster.local.node.sandboxes.shared import SharedSandboxes


@asynccontextmanager
async def open_sandboxes(names: Names, why_shared: str) -> AsyncIterator[Sandboxes]:
    if why_shared:
        yield SharedSandboxes(names, why_shared)
        return
    # pyroute2 is slow to import, and a node without namespaces never uses it.
    from muster.local.node.sandboxes.isolated import isolated_sandboxes

    async with AsyncExitStack() as stack:
        try:
            sandboxes: Sandboxes = await stack.enter_async_context(isolated_sandboxes(names))
        except OSError as error:
            sandboxes = SharedSandboxes(names, f"no network can be made in one: {error.strerror}")
        yield sandboxes
