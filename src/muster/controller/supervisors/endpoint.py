"""Answering a supervisor's request: who is calling, what it reports, and what its order is."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

import msgspec
import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from muster.api import labels
from muster.api.supervision import LONGEST_REPORT, REPORT_PATH, Order, Report
from muster.controller.cache.store import Cache
from muster.controller.keys import key_of
from muster.controller.reconciler import ObjectKey
from muster.controller.supervisors.callers import Callers
from muster.controller.supervisors.connections import Connections
from muster.controller.supervisors.exchange import Exchange
from muster.controller.supervisors.tokens import Identity, InvalidTokenError, KeysUnavailableError

log = structlog.get_logger()

POLL_SECONDS = 45
BODY_SECONDS = 5
PAUSE_SECONDS = 1
"""After a refusal, the connection's next request waits this long, which slows a flood down."""
LONGEST_MESSAGE = 4096
"""A kubelet keeps no more than this of a termination message."""

_REPORTS = msgspec.json.Decoder(Report)
_REFUSAL_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "POST"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": str(PAUSE_SECONDS)},
}


class RefusalError(Exception):
    def __init__(self, status: HTTPStatus, text: str) -> None:
        self.status, self.text = status, text


class Endpoint:
    def __init__(self, cache: Cache, exchange: Exchange, callers: Callers) -> None:
        self.is_leading: Callable[[], bool] = lambda: False
        self.answers = Counter[int]()
        self.connections = Connections(self._handle)
        self._cache = cache
        self._exchange = exchange
        self._callers = callers

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            order = await self._answer(request)
        except RefusalError as refusal:
            status, text = refusal.status, refusal.text
        except Exception:
            log.exception("cannot answer a supervisor")
            status, text = HTTPStatus.INTERNAL_SERVER_ERROR, "the operator's log has the error"
        else:
            self.answers[HTTPStatus.OK if order else HTTPStatus.NO_CONTENT] += 1
            if order is None:
                return web.Response(status=HTTPStatus.NO_CONTENT)
            return web.Response(body=msgspec.json.encode(order), content_type="application/json")
        return await self._refuse(request, status, text)

    async def _answer(self, request: web.BaseRequest) -> Order | None:
        if request.path != REPORT_PATH:
            raise RefusalError(HTTPStatus.NOT_FOUND, f"only {REPORT_PATH} is served here")
        if request.method != "POST":
            raise RefusalError(HTTPStatus.METHOD_NOT_ALLOWED, "a report is sent with POST")
        self._require_lease()
        identity = await self._admit(request)
        report = await _read_report(request)
        # Nothing is awaited between these three lines, so no report outlives its pod.
        key = self._job_of(identity)
        self._exchange.report(key, identity.uid, report)
        seconds = self._exchange.progress.report(key, identity.uid, report.progress)

        # A poll can be long, and thousands of them must not each hold a pod's stacks.
        if report.stacks and report.stacks.processes:
            report = msgspec.structs.replace(report, stacks=None)

        have = request.query.get("have")
        if not (order := self._new_order(key, identity.uid, have, report)) and not report.last:
            await self._exchange.wait_for_change(identity.uid, min(seconds, POLL_SECONDS))
            order = self._new_order(key, identity.uid, have, report)
        return order

    def _require_lease(self) -> None:
        if not self.is_leading():
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "this operator is not the leader")

    async def _admit(self, request: web.BaseRequest) -> Identity:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise RefusalError(HTTPStatus.UNAUTHORIZED, "a bearer token is required")
        try:
            caller = await self._callers.identify(token)
        except InvalidTokenError as error:
            raise RefusalError(HTTPStatus.UNAUTHORIZED, str(error)) from None
        except KeysUnavailableError:
            why = "the operator cannot read the cluster's public keys"
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, why) from None
        self.connections.assign(request.protocol, caller.identity.uid)
        if not caller.rate.allows():
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, "this pod reports too often")
        return caller.identity

    def _job_of(self, identity: Identity) -> ObjectKey:
        pods = self._cache.informers.get("Pod")
        pod = pods.get(identity.namespace, identity.name) if pods is not None else None
        # The pod may be gone, or the cache may be behind. A supervisor that is alive tries again.
        if pod is None or pod.metadata.uid != identity.uid:
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "this pod is not in the cache")
        key, owner = key_of(pod), pod.metadata.controller
        is_owned = key and owner and (owner.kind, owner.name) == (key.kind, key.name)
        if not (key and is_owned and labels.SUPERVISED in pod.metadata.annotations):
            raise RefusalError(HTTPStatus.FORBIDDEN, "this is not a supervised pod of a job")
        if not self._cache.served.get(key.kind):
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "the caches have not synced")
        return key

    def _new_order(
        self, key: ObjectKey, uid: str, have: str | None, report: Report
    ) -> Order | None:
        self._require_lease()
        order = self._exchange.order_for(key, uid)
        if order and (request := self._exchange.questions.stacks_to_request(uid, report)):
            return msgspec.structs.replace(order, stacks=request)
        return order if order and f"{order.attempt}.{order.verb}" != have else None

    async def _refuse(
        self, request: web.BaseRequest, status: HTTPStatus, text: str
    ) -> web.StreamResponse:
        self.answers[status] += 1
        headers = _REFUSAL_HEADERS.get(status)
        response = web.Response(status=status, text=f"{text}\n", headers=headers)
        if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
            response.force_close()
        if status == HTTPStatus.SERVICE_UNAVAILABLE:
            response.force_close()  # The Service may send a new connection to another replica.
            return response
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write_eof()
            await asyncio.sleep(PAUSE_SECONDS)
        return response


async def _read_report(request: web.BaseRequest) -> Report:
    try:
        report = _REPORTS.decode(await _read_body(request))
    except (msgspec.MsgspecError, UnicodeError, RecursionError, web.RequestPayloadError) as error:
        why = str(error)[:200] if isinstance(error, msgspec.MsgspecError) else "it cannot be read"
        raise RefusalError(HTTPStatus.BAD_REQUEST, f"this is not a report: {why}") from None
    if report.exit and len(report.exit.message) > LONGEST_MESSAGE:
        end = msgspec.structs.replace(report.exit, message=report.exit.message[-LONGEST_MESSAGE:])
        return msgspec.structs.replace(report, exit=end)
    return report


async def _read_body(request: web.BaseRequest) -> bytearray:
    body, declared = bytearray(), request.content_length or 0
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while max(declared, len(body)) <= LONGEST_REPORT:
                if not (chunk := await request.content.readany()):
                    return body
                body += chunk
    except TimeoutError:
        why = f"a report must arrive within {BODY_SECONDS} s"
        raise RefusalError(HTTPStatus.REQUEST_TIMEOUT, why) from None
    except (ConnectionError, HttpProcessingError):
        raise RefusalError(HTTPStatus.BAD_REQUEST, "the request's body cannot be read") from None
    why = f"a report may have at most {LONGEST_REPORT} bytes"
    raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, why)
