"""The folders, claims, ConfigMaps and Secrets that a local run needs and its manifests may lack."""

import pathlib
from collections.abc import Iterator, Mapping, Sequence

from muster.api.problems import Path
from muster.client.manifests import Manifest, ManifestError
from muster.client.run.templates import CLAIM, Template, claim_of, templates

_BY_FIELD = {"configMap": "ConfigMap", "secret": "Secret"}


def empty_claims(manifests: Sequence[Manifest]) -> list[Manifest]:
    """Return a new claim for each one that a pod uses and the files do not define."""
    made: dict[tuple[str, str], Manifest] = {}
    for pod in templates(manifests):
        namespace = pod.manifest.body["metadata"].get("namespace", "")
        for _, claim in pod.absent_claims(manifests):
            body = {
                "apiVersion": "v1",
                "kind": CLAIM,
                "metadata": {"name": claim, "namespace": namespace},
                "spec": {
                    "accessModes": ["ReadWriteMany"],
                    "resources": {"requests": {"storage": "1Gi"}},
                },
            }
            made[namespace, claim] = Manifest(body, pod.manifest.file, pod.manifest.source)
    return list(made.values())


def mount(manifests: Sequence[Manifest], mounts: Mapping[str, pathlib.Path]) -> None:
    """Apply `--mount`: put a folder in place of a claim, or at a path in every container."""
    unused = {name for name in mounts if not name.startswith("/")}
    for pod in templates(manifests):
        for _, volume in pod.volumes():
            if (claim := claim_of(volume)) in mounts:
                unused.discard(claim)
                del volume["persistentVolumeClaim"]
                volume["hostPath"] = {"path": str(mounts[claim])}
        for number, target in enumerate(name for name in mounts if name.startswith("/")):
            _mount_at(pod, f"muster-mount-{number}", target.rstrip("/"), mounts[target])
    if unused:
        raise ManifestError(
            f"--mount {name}: no job uses a claim of that name, and a path must begin with /"
            for name in sorted(unused)
        )


def _mount_at(pod: Template, name: str, target: str, folder: pathlib.Path) -> None:
    hidden, used = set(), set()
    for _, container in pod.containers():
        theirs = container.get("volumeMounts", [])
        kept = [each for each in theirs if each["mountPath"].rstrip("/") != target]
        hidden |= {each["name"] for each in theirs}
        used |= {each["name"] for each in kept}
        container["volumeMounts"] = [*kept, {"name": name, "mountPath": target}]
    volumes = [each for _, each in pod.volumes() if each["name"] not in hidden - used]
    pod.spec["volumes"] = [*volumes, {"name": name, "hostPath": {"path": str(folder)}}]


def missing(manifests: Sequence[Manifest]) -> list[str]:
    """An error for each ConfigMap, Secret and claim that a pod needs and the files lack."""
    errors = {}
    for pod in templates(manifests):
        for path, kind, name in _references(pod):
            if not pod.finds(manifests, kind, name) and name != "kube-root-ca.crt":
                need = f"needs the {kind} {name}, which these files lack in its namespace"
                remedy = (
                    f"pass --mount {name}=DIR, or --fit" if kind == CLAIM else "name its file too"
                )
                errors[kind, name] = pod.locate(path, f"{need}; {remedy}")
    return list(errors.values())


def _references(pod: Template) -> Iterator[tuple[Path, str, str]]:
    holders = [*pod.volumes()]
    for path, volume in pod.volumes():
        holders += ((path, each) for each in volume.get("projected", {}).get("sources", []))
    for path, container in pod.containers():
        holders += (
            ((*path, "envFrom", n), each) for n, each in enumerate(container.get("envFrom", []))
        )
        for position, variable in enumerate(container.get("env", [])):
            holders.append(((*path, "env", position), variable.get("valueFrom", {})))
    for path, holder in holders:
        if claim := claim_of(holder):
            yield path, CLAIM, claim
        for field, reference in holder.items():
            kind = next((k for start, k in _BY_FIELD.items() if field.startswith(start)), "")
            if kind and not reference.get("optional"):
                yield path, kind, reference.get("name") or reference.get("secretName", "")
