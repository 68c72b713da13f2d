"""Putting the supervisor into a pod, with no change to the image.

Its source is in a ConfigMap of the job's, which is mounted together with the pod's token.
"""

from collections.abc import Iterator
from typing import Any

from muster.api import labels
from muster.api.fields import Json
from muster.api.supervision import AUDIENCE, SHELL
from muster.model import supervision
from muster.model.job import Job, JobRole
from muster.model.runtime import ExtraObject

FOLDER = "/var/run/muster"
_VOLUME = "muster-supervisor"
_TOKEN_SECONDS = 3600


def config_map(job: Job[Any]) -> Iterator[ExtraObject]:
    if any(supervision.is_supervised(job, role) for role in job.populated_roles):
        head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": _name(job)}}
        yield ExtraObject(head | {"data": dict(job.settings.supervisor_files)})


def add_to_pod(job: Job[Any], role: JobRole, attempt: int, metadata: Json, spec: Json) -> None:
    if not supervision.is_supervised(job, role):
        return
    main = next(
        each for each in spec["containers"] if each["name"] == job.main_container(role.name)
    )
    flags = {
        "url": job.settings.supervisor_url,
        "attempt": attempt,
        "scope": job.policy.restart_scope or "Replica",
        "grace-seconds": spec.get("terminationGracePeriodSeconds", 30),
        "termination-log": main.get("terminationMessagePath") or "/dev/termination-log",
        "termination-policy": main.get("terminationMessagePolicy") or "File",
    }
    if pattern := job.policy.progress_pattern:
        flags["progress-pattern"] = pattern.replace("$", "$$")  # The kubelet expands $(NAME).
    start = [SHELL, f"{FOLDER}/start.sh", *(f"--{flag}={value}" for flag, value in flags.items())]
    main["command"] = [*start, "--", *main["command"]]
    mount = {"name": _VOLUME, "mountPath": FOLDER, "readOnly": True}
    main.setdefault("volumeMounts", []).append(mount)

    token = {"path": "token", "audience": AUDIENCE, "expirationSeconds": _TOKEN_SECONDS}
    sources = [{"configMap": {"name": _name(job)}}, {"serviceAccountToken": token}]
    spec.setdefault("volumes", []).append({"name": _VOLUME, "projected": {"sources": sources}})
    metadata.setdefault("annotations", {})[labels.SUPERVISED] = supervision.digest(job)


def _name(job: Job[Any]) -> str:
    return f"{job.name}-{job.kind.name.lower()}-supervisor"
