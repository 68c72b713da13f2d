"""Waiting for jobs to end, and hearing of every change to a namespace's jobs."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from muster.api.status import Status
from muster.client.errors import NotFoundError
from muster.client.jobs.lookup import RESOURCES, Found, Identity, reread
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.informer import Informer


class Patience:
    """For watches. A server that is away may come back, but one that says no will say it again."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._lost = False

    def note(self, error: KubeError | None) -> None:
        if isinstance(error, ApiError) and error.code in (401, 403, 404):
            raise error
        if bool(error) != self._lost:
            self._lost = bool(error)
            self._tell(f"{error}; still trying" if error else "the cluster answers again")


async def endings(
    client: Client,
    jobs: Sequence[Identity],
    seconds: float | None,
    on_contact: Callable[[str], None],
) -> list[Status | KubeError | TimeoutError]:
    """All at once, so that no TTL removes one while another is waited for."""
    patience = Patience(on_contact)

    async def of(job: Identity) -> Status | KubeError | TimeoutError:
        try:
            status = (await reread(client, job)).job.status
            if status.ending:
                return status
            return await asyncio.wait_for(_ending(client, job, patience), seconds)
        except TimeoutError:
            return TimeoutError(f"{job} has not ended in time")
        except KubeError as error:
            return error

    return await asyncio.gather(*map(of, jobs))


async def _ending(client: Client, job: Identity, patience: Patience) -> Status:
    """It outlasts an API server that is away, and catches a job that its TTL removes at once."""
    outcome = asyncio.get_running_loop().create_future()

    def changed(old: Found | None, new: Found | None) -> None:
        last = new or old
        if not last or last.metadata.uid != job.uid or outcome.done():
            return
        if last.job.status.ending:
            outcome.set_result(last.job.status)
        elif new is None:
            outcome.set_exception(NotFoundError(f"{last} was deleted before it finished"))

    def troubled(error: KubeError | None) -> None:
        try:
            patience.note(error)
            if error is None and not any(each.metadata.uid == job.uid for each in informer):
                raise NotFoundError(f"{job} has been deleted")
        except KubeError as refusal:
            if not outcome.done():
                outcome.set_exception(refusal)

    named = f"metadata.name={job.name}"
    informer: Informer[Found] = Informer(
        client,
        job.resource,
        _decode,
        changed,
        namespace=job.namespace,
        fields=named,
        on_error=troubled,
    )
    watching = asyncio.create_task(informer.run())
    try:
        status: Status = await outcome
        return status
    finally:
        watching.cancel()
        with suppress(asyncio.CancelledError):
            await watching


async def changes(
    client: Client,
    namespace: str | None,
    labels: str,
    tell: Callable[[Found, bool], None],
    on_contact: Callable[[str], None],
) -> None:
    """Until cancelled, tell of each job as it is now and whether it is gone."""

    def changed(old: Found | None, new: Found | None) -> None:
        if last := new or old:
            tell(last, new is None)

    patience = Patience(on_contact)

    def troubled(error: KubeError | None) -> None:
        # As in a list, a kind that is absent or forbidden is passed over.
        if not (isinstance(error, ApiError) and error.code in (403, 404)):
            patience.note(error)

    watch = partial(Informer[Found], namespace=namespace, labels=labels, on_error=troubled)
    await asyncio.gather(*(watch(client, r, _decode, changed).run() for r in RESOURCES.values()))


def _decode(raw: msgspec.Raw) -> Found:
    return Found(msgspec.json.decode(raw))
