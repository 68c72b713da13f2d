"""Running the informers that each kind needs, for as long as the cluster has that kind."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import msgspec
import structlog

from muster.api.objects import Object
from muster.controller.cache import discovery
from muster.controller.cache.nodes import NodeCache
from muster.controller.cache.store import Cache
from muster.controller.options import Options, SetupError
from muster.controller.resources import owned_resources, pod_groups
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.informer import Informer
from muster.kube.pacing import RECONNECT_SECONDS, backoff
from muster.kube.resources import PODS
from muster.model.kind import CustomResource

log = structlog.get_logger()

REDISCOVER_SECONDS = 5
# While a CRD is being installed or removed, it exists for a moment without its kind being served.
SETTLE_SECONDS = 0.5

T = TypeVar("T")


class Watches:
    def __init__(
        self,
        client: Client,
        options: Options,
        cache: Cache,
        nodes: NodeCache,
        enqueue_all: Callable[[str], None],
    ) -> None:
        self._client = client
        self._options = options
        self._cache = cache
        self._nodes = nodes
        self._enqueue_all = enqueue_all
        self.running: set[Informer[Any]] = set()
        self.forbidden: set[str] = set()
        """The kinds that are skipped for lack of a permission."""
        self._start_errors: dict[object, KubeError] = {}

    @property
    def errors(self) -> dict[str, KubeError]:
        """Why each resource cannot be listed. `discovery` stands for the checks at the start."""
        errors = {each.resource.plural: each.error for each in self.running if each.error}
        if error := next(iter(self._start_errors.values()), None):
            errors["discovery"] = error
        return errors

    async def check_gang_scheduler(self) -> None:
        settings, namespace = self._options.settings, self._options.namespace
        resource = pod_groups(settings)
        is_served = partial(discovery.is_served, self._client, resource, namespace)
        if settings.gang_scheduler and not await self._with_retries(is_served):
            raise SetupError(
                f"--gang-scheduler-name={settings.gang_scheduler} needs PodGroups of "
                f"{resource.api_version}, which this cluster lacks; install the scheduler first"
            )

    async def cluster_assigns_users(self) -> bool:
        return await self._with_retries(partial(discovery.assigns_users, self._client))

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        if await self._with_retries(self._nodes.are_readable):
            await self._sync(tasks, self._nodes.informer)
        else:
            log.warning("no right to read nodes, so nodeLostSeconds has no effect")
            tasks.create_task(self._follow_nodes_once_allowed(tasks))
        for name in self._options.kinds:
            tasks.create_task(self._serve(tasks, CUSTOM_RESOURCES[name]))
        await self._with_retries(self.find_unlabelled_pods)

    async def _follow_nodes_once_allowed(self, tasks: asyncio.TaskGroup) -> None:
        """A single-namespace installation may never be allowed to, so it comes to ask rarely."""
        for refusals in itertools.count(1):
            await asyncio.sleep(backoff(refusals, first=REDISCOVER_SECONDS, most=60))
            if await self._with_retries(self._nodes.are_readable):
                break
        await self._sync(tasks, self._nodes.informer)
        log.info("watching nodes")

    async def _serve(self, tasks: asyncio.TaskGroup, kind: CustomResource) -> None:
        if kind.name in KINDS:  # Even the pods of a skipped kind must lose their finalizers.
            await self._sync(tasks, self._cache.informers["Pod"])
        while True:
            await self._skip_while_unsupported(kind)
            await self._follow_until_removed(tasks, kind)
            await asyncio.sleep(SETTLE_SECONDS)

    async def _skip_while_unsupported(self, kind: CustomResource) -> None:
        check = partial(discovery.unmet_requirement, self._client, kind, self._options)
        reported = None
        while problem := await self._with_retries(check):
            if problem != reported:
                log.warning(f"skipping {kind.name}: {problem.advice}")
                reported = problem
                (self.forbidden.add if problem.forbidden else self.forbidden.discard)(kind.name)
                self._cache.informers[kind.name].clear()
                self._set_served(kind, False)
            await asyncio.sleep(REDISCOVER_SECONDS)

    async def _follow_until_removed(self, tasks: asyncio.TaskGroup, kind: CustomResource) -> None:
        jobs, removed = self._cache.informers[kind.name], asyncio.Event()

        def on_error(error: KubeError | None) -> None:
            if isinstance(error, ApiError) and error.not_found:
                removed.set()
            elif error:
                jobs.log_error(error)

        jobs.on_error, jobs.error = on_error, None
        self.running.add(jobs)
        following = tasks.create_task(jobs.run())
        syncing = tasks.create_task(self._serve_once_synced(tasks, kind))
        await removed.wait()
        self.running.remove(jobs)
        following.cancel()
        syncing.cancel()

    async def _serve_once_synced(self, tasks: asyncio.TaskGroup, kind: CustomResource) -> None:
        informers, owned = self._cache.informers, owned_resources(kind, self._options.settings)
        await informers[kind.name].synced.wait()
        self._cache.enqueue_if_jobs_synced()
        await self._sync(tasks, *(informers[each.kind] for each in owned))
        if not self._cache.served.get(kind.name):
            self.forbidden.discard(kind.name)
            self._set_served(kind, True)
            log.info(f"running {kind.name}s")

    async def _sync(self, tasks: asyncio.TaskGroup, *informers: Informer[Any]) -> None:
        for informer in informers:
            if informer not in self.running:
                self.running.add(informer)
                tasks.create_task(informer.run())
        for informer in informers:
            await informer.synced.wait()

    def _set_served(self, kind: CustomResource, served: bool) -> None:
        self._cache.served[kind.name] = served
        self._cache.enqueue_if_jobs_synced()
        self._enqueue_all(kind.name)

    async def find_unlabelled_pods(self) -> None:
        """Find pods that lost their labels while no operator ran. No watch selects them."""
        if "Pod" not in self._cache.informers:
            return
        unwatched = self._cache.selector.replace(" in ", " notin ")
        async for page in self._client.skim(PODS, self._options.namespace, unwatched):
            for item in page.items:
                self._cache.track_unlabelled_pod(msgspec.json.decode(item, type=Object))

    async def _with_retries(self, request: Callable[[], Awaitable[T]]) -> T:
        failures = 0
        while True:
            try:
                answer = await request()
            except KubeError as error:
                if str(error) not in map(str, self._start_errors.values()):
                    log.warning("cannot ask the API server, and will try again", error=str(error))
                self._start_errors[request] = error
            else:
                self._start_errors.pop(request, None)
                return answer
            failures += 1
            await asyncio.sleep(backoff(failures, first=0.8, most=RECONNECT_SECONDS))
