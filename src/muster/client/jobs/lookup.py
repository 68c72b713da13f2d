"""Finding jobs and schedules in a cluster, by name or by label."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from muster.api.fields import Json
from muster.api.labels import SCHEDULED_JOB, as_selector
from muster.api.objects import Metadata, StoredJob
from muster.api.pods import Pod
from muster.api.problems import did_you_mean
from muster.api.settings import Settings
from muster.client.errors import NOT_INSTALLED, BadNameError, NotFoundError
from muster.client.jobs.selectors import check_selector
from muster.install.resources import job_resource
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import KINDS
from muster.kinds.scheduled.schedule import Schedule, read_schedule
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.resources import PODS, Resource
from muster.model.job import Job
from muster.model.reading import read_job
from muster.plan.objects.metadata import selector

RESOURCES = {name: job_resource(kind) for name, kind in CUSTOM_RESOURCES.items()}


@dataclass(frozen=True)
class Identity:
    """The identity of one object in a cluster. A later object of the same name has another UID."""

    resource: Resource
    namespace: str
    name: str
    uid: str

    @property
    def is_job(self) -> bool:
        return self.resource.kind in KINDS

    def __str__(self) -> str:
        return f"{self.resource.kind.lower()}/{self.name}"


@dataclass(frozen=True, eq=False)
class ClusterObject:
    """A job or a schedule, as the API server returned it."""

    body: Json

    @cached_property
    def _stored(self) -> StoredJob:
        return msgspec.json.decode(msgspec.json.encode(self.body), type=StoredJob)

    @cached_property
    def parsed(self) -> Job[Any] | Schedule:
        kind = KINDS.get(self.resource.kind)
        return read_job(kind, self._stored, Settings()) if kind else read_schedule(self._stored)

    @property
    def job(self) -> Job[Any]:
        if isinstance(self.parsed, Schedule):
            listing = f"muster list -l {SCHEDULED_JOB}={self.metadata.name}"
            raise KubeError(f"{self} is a schedule; name one of its jobs, from `{listing}`")
        return self.parsed

    @property
    def metadata(self) -> Metadata:
        return self._stored.metadata

    @property
    def resource(self) -> Resource:
        return RESOURCES[self.body["kind"]]

    @property
    def place(self) -> tuple[Resource, str, str]:
        return self.resource, self.metadata.namespace, self.metadata.name

    @property
    def identity(self) -> Identity:
        return Identity(*self.place, self.metadata.uid)

    def __str__(self) -> str:
        return str(self.identity)


async def find(client: Client, given: str) -> ClusterObject:
    """Find one job or schedule by `NAME`, or by `kind/NAME` if two kinds share the name."""
    namespace = client.namespace
    resources, name = parse_name(given)

    async def named(resource: Resource) -> list[Json]:
        body = await client.get(resource, namespace, name)
        return [body] if body else []

    found = await _of_each(resources, named)
    if len(found) > 1:
        raise BadNameError(f"{name} could be {' or '.join(map(str, found))}; say which")
    if not found:
        hint = _hint(name, {each.metadata.name for each in await select(client, namespace)})
        raise NotFoundError(f"there is no {given} in the namespace {namespace}{hint}")
    return found[0]


def parse_name(given: str) -> tuple[list[Resource], str]:
    """Split `NAME` or `kind/NAME` into the resources that it could belong to, and the name."""
    written, slash, name = given.rpartition("/")
    resources = [r for r in RESOURCES.values() if not slash or written.lower() in _spellings(r)]
    if not resources:
        kind = written or "the text before the /"
        raise BadNameError(f"{kind} is not a kind of job{did_you_mean(written, CUSTOM_RESOURCES)}")
    if not name.strip(". "):
        raise BadNameError("give the name of a job")
    if not re.fullmatch(r"[-\w.]+", name, re.ASCII):
        raise BadNameError(f"{name!r} cannot be the name of a job")
    return resources, name


def _spellings(resource: Resource) -> list[str]:
    """The ways in which kubectl lets a kind be written, such as `tfjobs.kubeflow.org`."""
    group, _, version = resource.api_version.partition("/")
    suffixes = "", f".{group.partition('.')[0]}", f".{group}", f".{version}.{group}"
    return [word + each for word in (resource.kind.lower(), resource.plural) for each in suffixes]


def _hint(name: str, there: set[str]) -> str:
    if any(name.lower() in (each.kind.lower(), each.plural) for each in RESOURCES.values()):
        return f"; write {name}/NAME"
    if owners := [each for each in there if name.startswith(f"{each}-")]:
        return f"; if that is a pod, name its job, {max(owners, key=len)}"
    return did_you_mean(name, there - {name})


async def select(client: Client, namespace: str | None, labels: str = "") -> list[ClusterObject]:
    """List jobs and schedules, oldest first. A `namespace` of None means every namespace."""
    check_selector(labels)
    found = await _of_each(
        list(RESOURCES.values()), lambda r: client.list_all(r, namespace, labels)
    )
    return sorted(found, key=lambda each: (each.body["metadata"]["creationTimestamp"], str(each)))


async def names(client: Client, kind: str = "") -> list[str]:
    """List the shortest unambiguous name of each job and schedule, or only of those of `kind`."""
    found = [each.identity for each in await select(client, client.namespace)]
    found = [each for each in found if kind in ("", each.resource.kind)]
    uses = Counter(each.name for each in found)
    return [each.name if uses[each.name] == 1 else str(each) for each in found]


async def reread(client: Client, job: Identity) -> ClusterObject:
    body = await client.get(job.resource, job.namespace, job.name)
    if not body or body["metadata"]["uid"] != job.uid:
        raise NotFoundError(f"{job} has been deleted")
    return ClusterObject(body)


async def pods_of(client: Client, job: Job[Any]) -> list[Pod]:
    labels = as_selector(selector(job))
    pods = msgspec.convert(await client.list_all(PODS, job.namespace, labels), list[Pod])
    return [pod for pod in pods if (o := pod.metadata.controller) and o.uid == job.metadata.uid]


async def _of_each(
    resources: list[Resource], ask: Callable[[Resource], Awaitable[list[Json]]]
) -> list[ClusterObject]:
    """Query each resource.

    A kind that is not installed or is forbidden is skipped, unless all are.
    """
    answers = await asyncio.gather(*map(ask, resources), return_exceptions=True)
    errors = [each for each in answers if isinstance(each, BaseException)]
    for error in errors:
        if not (isinstance(error, ApiError) and error.code in (403, 404)):
            raise error
    if len(errors) == len(answers):
        forbidden = (each for each in errors if isinstance(each, ApiError) and not each.not_found)
        raise next(forbidden, KubeError(NOT_INSTALLED))
    return [ClusterObject(body) for each in answers if isinstance(each, list) for body in each]
