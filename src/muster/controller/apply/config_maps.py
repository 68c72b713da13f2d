"""Reading and writing a ConfigMap in which the operator keeps something of a job's."""

from collections.abc import Collection

from muster.api import labels
from muster.api.fields import Json
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.resources import CONFIG_MAPS


async def read(
    client: Client, namespace: str, wanted: Json, known_keys: Collection[str] = ()
) -> Json | None:
    """Raise `KubeError` if a ConfigMap of that name is not the job's.

    One that has no owner is the job's if it has any of the `known_keys`.
    """
    ours = wanted["metadata"]
    stored = await client.get(CONFIG_MAPS, namespace, ours["name"])
    if stored and not _is_the_jobs(stored, ours, known_keys):
        raise KubeError(f"the ConfigMap {ours['name']} is not this job's")
    return stored


async def write(
    client: Client, namespace: str, wanted: Json, stored: Json | None, data: dict[str, str]
) -> None:
    """`stored` is what `read` has returned."""
    ours = wanted["metadata"]
    if stored:
        changes = {"metadata": stored["metadata"] | ours, "data": data}
        await client.replace(CONFIG_MAPS, namespace, ours["name"], stored | changes)
    else:
        await client.create(CONFIG_MAPS, namespace, wanted | {"data": data})


def _is_the_jobs(stored: Json, ours: Json, known_keys: Collection[str]) -> bool:
    metadata = stored["metadata"]
    if owners := metadata.get("ownerReferences"):
        return bool(owners == ours["ownerReferences"])
    # A restore from a backup takes the owner away.
    has_known_key = not stored.get("data", {}).keys().isdisjoint(known_keys)
    return has_known_key or labels.VELERO_RESTORE in metadata.get("labels", {})
