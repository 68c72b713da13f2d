"""The connection to the operator. Each request carries a report, and waits for the next order."""

from __future__ import annotations

import encodings.idna  # noqa: F401  The first look-up of a name would import it otherwise.
import http.client
import json
import random
import socket
import threading
import time
from contextlib import suppress
from typing import Any, Callable
from urllib.parse import quote, urlsplit

from .protocol import Order, Report, read_order
from .wakeup import Wakeup

_SOCKET_SECONDS = 5
_POLL_SECONDS = 60  # The operator answers after 45 s at the latest.
_HOLD_SECONDS = 0.5
_IMMEDIATE_RETRIES = 4  # A Service picks a replica for each connection, and only one leads.
_LONGEST_PAUSE = 2.0
_LONGEST_RETRY_AFTER = 10.0
_LONGEST_ORDER = 4 << 20
_LONGEST_REPORT = 64 * 1024
# With these, the kernel notices within 15 s that the operator's node has gone.
_TCP_OPTIONS = {
    "TCP_KEEPIDLE": 9,
    "TCP_KEEPINTVL": 2,
    "TCP_KEEPCNT": 3,
    "TCP_USER_TIMEOUT": 15_000,
}


class _RefusedError(Exception):
    def __init__(self, retry_after: str) -> None:
        self.seconds = min(int(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdigit() else 0


class Channel:
    """Runs in a thread of its own, so that a slow or absent operator delays nothing else."""

    def __init__(self, url: str, token_file: str, on_order: Callable[[], None]) -> None:
        parts = urlsplit(url)
        is_secure = parts.scheme == "https"
        # Unlike urllib.request, http.client ignores proxy variables.
        connection = http.client.HTTPSConnection if is_secure else http.client.HTTPConnection
        self._connection = connection(parts.netloc, timeout=_SOCKET_SECONDS)
        self._path = parts.path.rstrip("/") + "/v1/report"
        self._token_file = token_file
        self._on_order = on_order
        self._changed = Wakeup()
        self._report: Report
        self.order: Order | None = None
        """The latest order."""
        self.sources: list[Callable[[], dict[str, Any]]] = []
        """Each adds its fields to every request. They are called in the channel's thread."""
        self.on_stack_request: Callable[[str], None] = lambda _: None
        self._is_due = False
        self._is_last = False
        self._last_is_over = threading.Event()
        self._is_unheard = False

    def start(self, report: Report) -> None:
        self._report = report
        threading.Thread(target=self._run, daemon=True).start()

    def publish(self, report: Report) -> None:
        if report != self._report:
            self._report = report
            self._changed.set()

    def send_now(self) -> None:
        """Report again at once, because a source has news. Any thread may call this."""
        self._is_due = True
        self._changed.set()

    def send_last(self, seconds: float) -> None:
        """Report once more before the container ends, unless the operator cannot be reached."""
        if not self._is_unheard:
            self._is_last = True
            self.send_now()
            self._last_is_over.wait(seconds)

    def _run(self) -> None:
        failures = 0
        while True:
            began = time.monotonic()
            try:
                self._exchange()
                failures = 0
            except Exception as error:
                self._connection.close()
                was_waiting = time.monotonic() - began > 2 * _SOCKET_SECONDS
                failures = 1 if was_waiting else failures + 1
                time.sleep(error.seconds if isinstance(error, _RefusedError) else 0)
                if self._pause(failures):
                    failures = 0

    def _pause(self, failures: int) -> bool:
        """Wait before the next try. Return True if there is something new to report."""
        if failures <= _IMMEDIATE_RETRIES:
            return False
        self._is_unheard = True
        if self._is_last:
            self._last_is_over.set()
        report = self._report
        seconds = min(0.05 * 2 ** min(failures - _IMMEDIATE_RETRIES, 10), _LONGEST_PAUSE)
        self._changed.wait(seconds * random.uniform(0.5, 1))
        return self._report != report

    def _exchange(self) -> None:
        if self._connection.sock is None:
            self._connect()
        report, is_last = self._report, self._is_last
        self._send(report, is_last)
        self._is_unheard = False
        if not self._await_answer(report):
            self._connection.close()
            return
        with self._connection.getresponse() as answer:
            body = answer.read(_LONGEST_ORDER)
        if is_last and answer.status in (200, 204):
            self._last_is_over.set()
        if answer.status == 200:
            self._receive(read_order(body))
        elif answer.status == 204:
            # If something on the way answers at once, this keeps the loop from spinning.
            self._changed.wait(0.1 if self._report == report and not self._is_due else 0)
        else:
            raise _RefusedError(answer.getheader("Retry-After", ""))

    def _connect(self) -> None:
        self._connection.connect()
        connected = self._connection.sock
        connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            with suppress(AttributeError, OSError):
                connected.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def _send(self, report: Report, is_last: bool) -> None:
        with open(self._token_file, encoding="utf-8") as file:  # The kubelet renews it.
            token = file.read().strip()
        query = f"?have={self.order.attempt}.{quote(self.order.verb)}" if self.order else ""
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._is_due = False
        fields: dict[str, Any] = {"last": True} if is_last else {}
        for source in self.sources:
            with suppress(Exception):  # The state must be reported even if a source fails.
                fields.update(source())
        if report.exit:
            fields.pop("stacks", None)  # With the end of the log, they would be over the limit.
        body = json.dumps({**fields, **report.as_json()}).encode()
        if report.exit and len(body) > _LONGEST_REPORT:
            # The exit must get through. The operator can read the log from the kubelet.
            report = report._replace(exit=report.exit._replace(log=None))
            body = json.dumps({**fields, **report.as_json()}).encode()
        self._connection.request("POST", self._path + query, body, headers)

    def _await_answer(self, sent: Report) -> bool:
        """Return False if the report that was sent is out of date before its answer comes."""
        deadline = time.monotonic() + _POLL_SECONDS
        while self._report == sent and not self._is_due:
            if self._changed.wait(deadline - time.monotonic(), self._connection.sock.fileno()):
                return True
            if time.monotonic() >= deadline:
                raise TimeoutError
        return False

    def _receive(self, order: Order) -> None:
        if order.stacks:
            self.on_stack_request(order.stacks)
        if self.order and self.order[:2] == order[:2]:
            if order.stacks:
                return
            raise _RefusedError("")  # It ignored `have`, so asking again at once would spin.
        self.order = order
        self._on_order()
        # The result usually follows within moments, and can then use the same connection.
        deadline = time.monotonic() + _HOLD_SECONDS
        while not order.is_carried_out(self._report) and time.monotonic() < deadline:
            self._changed.wait(deadline - time.monotonic())
