"""Watching jobs: until they finish, or for every change in a namespace."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from muster.api.status import Status
from muster.client.errors import NotFoundError
from muster.client.jobs.lookup import RESOURCES, ClusterObject, Identity, reread
from muster.client.jobs.operator_trouble import reporting_trouble
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.informer import Informer


class WatchErrors:
    """Handles a watch's errors.

    An outage is reported once and retried, but a refusal is raised, because the API server would
    only repeat it.
    """

    def __init__(self, on_notice: Callable[[str], None]) -> None:
        self._on_notice = on_notice
        self._lost = False

    def report(self, error: KubeError | None) -> None:
        if isinstance(error, ApiError) and error.code in (401, 403, 404):
            raise error
        if bool(error) != self._lost:
            self._lost = bool(error)
            self._on_notice(f"{error}; still trying" if error else "the cluster answers again")


async def wait_for_all(
    client: Client,
    jobs: Sequence[Identity],
    seconds: float | None,
    on_notice: Callable[[str], None],
    on_status: Callable[[Identity, Status], None],
) -> list[Status | KubeError | TimeoutError]:
    """Wait for all the jobs concurrently, so that no TTL deletes one while we wait for another."""
    errors, unfinished = WatchErrors(on_notice), list(jobs)

    async def of(job: Identity) -> Status | KubeError | TimeoutError:
        try:
            status = (await reread(client, job)).job.status
            if status.ending:
                return status
            return await asyncio.wait_for(_wait_for_one(client, job, errors, on_status), seconds)
        except TimeoutError:
            return TimeoutError(f"{job} has not ended in time")
        except KubeError as error:
            return error
        finally:
            unfinished.remove(job)

    async with reporting_trouble(client, lambda: unfinished, on_notice):
        return await asyncio.gather(*map(of, jobs))


async def _wait_for_one(
    client: Client,
    job: Identity,
    errors: WatchErrors,
    on_status: Callable[[Identity, Status], None],
) -> Status:
    """Watch one job until it finishes.

    A watch survives an outage of the API server, and sees the final status even if a TTL deletes
    the job at once.
    """
    outcome = asyncio.get_running_loop().create_future()

    def changed(old: ClusterObject | None, new: ClusterObject | None) -> None:
        last = new or old
        if not last or last.metadata.uid != job.uid or outcome.done():
            return
        if last.job.status.ending:
            outcome.set_result(last.job.status)
        elif new is None:
            outcome.set_exception(NotFoundError(f"{last} was deleted before it finished"))
        else:
            on_status(job, last.job.status)

    def on_trouble(error: KubeError | None) -> None:
        try:
            errors.report(error)
            if error is None and not any(each.metadata.uid == job.uid for each in informer):
                raise NotFoundError(f"{job} has been deleted")
        except KubeError as failure:
            if not outcome.done():
                outcome.set_exception(failure)

    named = f"metadata.name={job.name}"
    informer: Informer[ClusterObject] = Informer(
        client,
        job.resource,
        _decode,
        changed,
        namespace=job.namespace,
        fields=named,
        on_error=on_trouble,
    )
    watching = asyncio.create_task(informer.run())
    try:
        status: Status = await outcome
        return status
    finally:
        watching.cancel()
        with suppress(asyncio.CancelledError):
            await watching


async def watch_all(
    client: Client,
    namespace: str | None,
    labels: str,
    on_change: Callable[[ClusterObject, bool], None],
    on_notice: Callable[[str], None],
) -> None:
    """Call `on_change(job, deleted)` for each existing job and each change, until cancelled."""

    def changed(old: ClusterObject | None, new: ClusterObject | None) -> None:
        if last := new or old:
            on_change(last, new is None)

    errors = WatchErrors(on_notice)

    def on_trouble(error: KubeError | None) -> None:
        # As `select` does, skip a kind that is not installed or is forbidden.
        if not (isinstance(error, ApiError) and error.code in (403, 404)):
            errors.report(error)

    watch = partial(
        Informer[ClusterObject], namespace=namespace, labels=labels, on_error=on_trouble
    )
    await asyncio.gather(*(watch(client, r, _decode, changed).run() for r in RESOURCES.values()))


def _decode(raw: msgspec.Raw) -> ClusterObject:
    return ClusterObject(msgspec.json.decode(raw))
