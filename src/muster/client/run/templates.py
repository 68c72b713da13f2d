"""The pod templates of the jobs in some files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from muster.api.fields import Json
from muster.api.problems import Path, Problem
from muster.api.settings import Settings
from muster.client.manifests import Manifest
from muster.model.reading import read_manifest

CLAIM = "PersistentVolumeClaim"


@dataclass(frozen=True)
class Template:
    manifest: Manifest
    path: Path
    """The path of the pod spec within the manifest's body."""
    count: int

    @property
    def spec(self) -> Json:
        found: Json = self.manifest.body
        for step in self.path:
            found = found[str(step)]
        return found

    def containers(self) -> Iterator[tuple[Path, Json]]:
        for field in ("initContainers", "containers"):
            for position, container in enumerate(self.spec.get(field, [])):
                yield (*self.path, field, position), container

    def volumes(self) -> Iterator[tuple[Path, Json]]:
        for position, volume in enumerate(self.spec.get("volumes", [])):
            yield (*self.path, "volumes", position), volume

    def finds(self, manifests: Sequence[Manifest], kind: str, name: str) -> bool:
        """True if the files define this object in the pod's namespace."""

        def namespace(manifest: Manifest) -> str:
            return str(manifest.body["metadata"].get("namespace") or "default")

        named = (
            m for m in manifests if (m.body["kind"], m.body["metadata"].get("name")) == (kind, name)
        )
        return any(namespace(each) == namespace(self.manifest) for each in named)

    def absent_claims(self, manifests: Sequence[Manifest]) -> Iterator[tuple[Path, str]]:
        """Each volume whose claim is not in the files, and the claim's name."""
        for path, volume in self.volumes():
            if (claim := claim_of(volume)) and not self.finds(manifests, CLAIM, claim):
                yield path, claim

    def locate(self, path: Path, remark: str) -> str:
        return self.manifest.locate(Problem(path, remark))


def templates(manifests: Sequence[Manifest]) -> Iterator[Template]:
    for manifest in manifests:
        if manifest.kind:
            job = read_manifest(manifest.kind, manifest.body, Settings())
            for role in job.populated_roles:
                yield Template(
                    manifest, (*role.path, "template", "spec"), min(role.count, job.width)
                )


def claim_of(volume: Json) -> str:
    return str(volume.get("persistentVolumeClaim", {}).get("claimName", ""))
