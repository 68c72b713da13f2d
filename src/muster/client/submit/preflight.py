"""Having the API server check every object of a submission before any of them is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from muster.client.manifests import Manifest
from muster.client.submit.writes import namespace_of, send
from muster.kube.client import Client
from muster.kube.discovery import UnknownKindError, find_resource
from muster.kube.dry_run import DryRun, validate_elsewhere
from muster.kube.errors import ApiError, ConfigError, KubeError, UnreachableError
from muster.kube.resources import CRDS, NAMESPACES, Resource

# The server admits an object of these kinds only if the objects that it refers to exist.
_REFERS_TO = {
    "Pod": ("ServiceAccount", "PriorityClass", "RuntimeClass"),
    "RoleBinding": ("Role", "ClusterRole"),
    "ClusterRoleBinding": ("ClusterRole",),
}


@dataclass(frozen=True)
class Accepted:
    resource: Resource
    stored_version: str
    """The resourceVersion of the object that would be updated. Empty if it would be created."""


@dataclass
class Preflight:
    """The results of the dry runs so far."""

    client: Client
    has_kueue: bool
    accepted: dict[Manifest, Accepted] = field(default_factory=dict)
    refused: dict[Manifest, KubeError] = field(default_factory=dict)
    _resources: dict[tuple[str, str], Resource] = field(default_factory=dict)

    async def check(self, manifests: Sequence[Manifest]) -> None:
        for manifest in manifests:
            self.refused.pop(manifest, None)
            try:
                self.accepted[manifest] = await self._dry_run(manifest)
            except (UnreachableError, ConfigError):
                raise
            except KubeError as error:
                self.refused[manifest] = error

    def is_new(self, manifest: Manifest) -> bool:
        return manifest in self.accepted and not self.accepted[manifest].stored_version

    def prerequisites(self, manifest: Manifest) -> list[Manifest]:
        """The objects in the files that must be created before a refused one can be checked."""
        error, kind = self.refused[manifest], manifest.body["kind"]
        new = [each for each in self.accepted if self.is_new(each)]
        if isinstance(error, UnknownKindError):
            return [each for each in new if _defines(each, manifest)]
        if _lacks_namespace(error):
            home = NAMESPACES.kind, namespace_of(self.client, manifest)
            return [m for m in new if (m.body["kind"], m.body["metadata"].get("name")) == home]
        if isinstance(error, ApiError) and error.code in (403, 404) and " found" in str(error):
            return [each for each in new if each.body["kind"] in _REFERS_TO.get(kind, ())]
        return []

    async def _dry_run(self, manifest: Manifest) -> Accepted:
        kind = manifest.body["apiVersion"], manifest.body["kind"]
        if kind not in self._resources:
            self._resources[kind] = await find_resource(self.client, *kind)
        resource = self._resources[kind]
        try:
            stored = await send(DryRun(self.client), resource, manifest, self.has_kueue)
        except ApiError as error:
            if _lacks_namespace(error):
                await validate_elsewhere(self.client, resource, manifest.body)
            raise
        metadata = stored["metadata"]
        if metadata.get("deletionTimestamp"):  # The server would accept it, and then delete it.
            raise KubeError("it is being deleted; submit it again when it has gone")
        return Accepted(resource, metadata.get("resourceVersion", ""))


def _lacks_namespace(error: KubeError) -> bool:
    return isinstance(error, ApiError) and error.not_found and str(error).startswith("namespaces ")


def _defines(definition: Manifest, manifest: Manifest) -> bool:
    if definition.body["kind"] != CRDS.kind:
        return False
    spec, body = definition.body["spec"], manifest.body
    versions = [f"{spec['group']}/{each['name']}" for each in spec["versions"] if each["served"]]
    return spec["names"]["kind"] == body["kind"] and body["apiVersion"] in versions
