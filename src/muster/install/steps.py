"""The steps of an install or uninstall.

All are worked out first, so a dry run shows the real ones.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from muster.api.fields import Json
from muster.api.labels import as_selector
from muster.api.pods import UNFINISHED
from muster.install.differences import differences, kept
from muster.install.edits import with_edits
from muster.kube.client import Client
from muster.kube.discovery import UnknownKindError, find_resource
from muster.kube.dry_run import DryRun, validate_elsewhere
from muster.kube.errors import ApiError, KubeError
from muster.kube.resources import PODS, Resource

TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Step:
    verb: str
    subject: str
    do: Callable[[], Awaitable[object]] | None = None
    details: Sequence[str] = ()

    def __str__(self) -> str:
        lines = [f"{self.verb:<9} {self.subject}", *(f"{'':<11} {each}" for each in self.details)]
        return "\n".join(lines)


async def applying(client: Client, body: Json) -> Step:
    """The step that creates or updates an object. The API server has accepted it in a dry run."""
    place = resource, _, _ = await _place(client, body)
    shipped = body
    if before := await client.get(*place):
        body = with_edits(body, before)
    apply = partial(client.apply, *place, body)
    with _naming(title(body)):
        try:
            after = await DryRun(client).apply(*place, body)
        except ApiError as error:
            if before or not error.not_found:
                raise
            # An earlier step will create the object's namespace.
            await validate_elsewhere(client, resource, body)
    if before is None:
        return Step("create", title(body), apply)
    changes = differences(before, after)
    return Step("change" if changes else "keep", title(body), apply, changes + kept(shipped, body))


async def deleting(client: Client, body: Json) -> list[Step]:
    """Return the step that deletes the object, or no step if it is absent or is not ours."""
    if not (found := await stored_as_ours(client, body)):
        return []
    return [await deleting_found(client, (await _place(client, body))[0], found)]


async def deleting_found(client: Client, resource: Resource, found: Json) -> Step:
    metadata = found["metadata"]
    place = resource, metadata.get("namespace"), metadata["name"]
    with _naming(title(found)):
        await DryRun(client).delete(*place, uid=metadata["uid"])
    return Step("delete", title(found), partial(client.delete, *place, uid=metadata["uid"]))


async def stored_as_ours(client: Client, body: Json) -> Json | None:
    """The object of this kind and name, if it has the labels that we would have given it."""
    try:
        found = await client.get(*await _place(client, body))
    except UnknownKindError:
        return None
    ours = body["metadata"].get("labels", {}).items()
    return found if found and found["metadata"].get("labels", {}).items() >= ours else None


async def _place(client: Client, body: Json) -> tuple[Resource, str | None, str]:
    resource = await find_resource(client, body["apiVersion"], body["kind"])
    return resource, body["metadata"].get("namespace"), body["metadata"]["name"]


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise KubeError(f"{subject}: {error}") from None


async def until_none(obstacle: Callable[[], Awaitable[str]]) -> None:
    """Wait until `obstacle` returns an empty string. If that takes too long, raise its text."""
    deadline = asyncio.get_running_loop().time() + TIMEOUT_SECONDS
    while text := await obstacle():
        if asyncio.get_running_loop().time() > deadline:
            raise KubeError(text)
        await asyncio.sleep(0.3)


async def until_no_pod_runs(
    client: Client,
    namespace: str,
    labels: dict[str, str],
    matters: Callable[[Json], bool] = lambda pod: True,
    advice: str = "run this again",
) -> None:
    selector = as_selector(labels)

    async def running_pod() -> str:
        for pod in filter(matters, await client.list_all(PODS, namespace, selector, UNFINISHED)):
            name = f"{namespace}/{pod['metadata']['name']}"
            return f"the pod {name} has not stopped; {advice} when it has"
        return ""

    await until_none(running_pod)


def title(body: Json) -> str:
    metadata = body["metadata"]
    name = "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))
    return f"{body['kind']} {name}"
