"""Converting a job that is written in an older form to the current one."""

from typing import Any

from muster.api.policy import MovablePolicy
from muster.api.problems import Problem
from muster.client.manifests.hooks import as_hook
from muster.client.manifests.manifest import Manifest
from muster.client.manifests.queues import drop_kueues_suspension
from muster.model.kind import Kind
from muster.model.versions import Upgrade


def upgrade(manifest: Manifest, kind: Kind[Any]) -> list[Problem]:
    """Convert a job of an older API version in place, or return the problems that prevent it."""
    version = kind.versions.find(manifest.body["apiVersion"])
    if version is None:
        return []
    upgraded = version.upgrade(manifest.body["spec"])
    if upgraded.problems:
        return upgraded.problems
    manifest.warn(("apiVersion",), f"{version.api_version} is old, and becomes {kind.api_version}")
    _respell_roles(upgraded, kind)
    for note in upgraded.notes:
        manifest.warn(note.path, note.complaint)
    manifest.body |= {"apiVersion": kind.api_version, "spec": upgraded.spec}
    manifest.origin = upgraded.origin
    return []


def _respell_roles(upgraded: Upgrade, kind: Kind[Any]) -> None:
    """Give a role that is written in another case, such as `worker`, the only name it can mean."""
    roles = upgraded.spec.get(kind.roles_field)
    if kind.loose_roles or not isinstance(roles, dict):
        return
    for right in (role.name for role in kind.roles):
        match [written for written in roles if written.lower() == right.lower()]:
            case [written] if written != right:
                roles[right] = roles.pop(written)
                upgraded.origins[kind.roles_path(right)] = kind.roles_path(written)
                upgraded.notes.append(Problem(kind.roles_path(written), f"becomes {right}"))


def replace_predecessor(manifest: Manifest) -> list[Problem]:
    """Convert a Job or CronJob in place to the kind that replaces it, and say why not to, if so."""
    kind = manifest.successor
    if kind is None or (old := kind.versions.replaces) is None:
        return []
    manifest.body = old.convert(manifest.body) | {"apiVersion": kind.api_version, "kind": kind.name}
    if isinstance(spec := manifest.body.get("spec"), dict):
        upgraded = old.upgrade(spec)
        manifest.body["spec"], manifest.origin = upgraded.spec, upgraded.origin
        for note in upgraded.notes:
            manifest.warn(note.path, note.complaint)
        drop_kueues_suspension(manifest)
    # Nothing waits for a CronJob either, so a schedule is as good a hook as it was.
    return as_hook(manifest.body, kind.name) if manifest.is_job else []


def warn_of_old_defaults(manifest: Manifest, kind: Kind[Any]) -> None:
    """Warn about fields whose meaning has changed since the job's Kubeflow release."""
    spec, then = manifest.body["spec"], kind.versions.old_clean_pod_policy
    if then != "None" and "cleanPodPolicy" not in spec | spec.get("runPolicy", {}):
        remark = f"used to default to {then}; now no pod is deleted unless it is set"
        manifest.warn(("spec", "cleanPodPolicy"), remark)
    for name, role in spec[kind.roles_field].items():
        if role.get("restartPolicy") == "ExitCode":
            remark = "ExitCode now retries every code from 128 up, not only 130, 137, 138 and 143"
            manifest.warn(("spec", kind.roles_field, name, "restartPolicy"), remark)


def move_policy_fields(manifest: Manifest) -> None:
    """Move policy fields from directly under `spec` into `runPolicy`, whose own values win."""
    if manifest.kind is None or not manifest.kind.roles_field:
        return  # A BatchJob keeps these fields under `spec`, as a Job does.
    spec = manifest.body["spec"]
    movable = [name for name in spec if name in MovablePolicy.__struct_encode_fields__]
    if not movable:
        return
    if "runPolicy" not in spec and not manifest.outdated:
        warn_of_old_defaults(manifest, manifest.kind)
    policy = {name: spec.pop(name) for name in movable} | spec.pop("runPolicy", {})
    manifest.body["spec"] = {"runPolicy": policy} | spec
