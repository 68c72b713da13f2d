"""Thousands of supervisors in one process. Each has a real token and a connection of its own.

Their commands stop and start in no time, so what is measured is the operator and the channel.
"""

import asyncio
import time

import msgspec

from muster.api.supervision import REPORT_PATH, Exit, Order, Report

RETRY_SECONDS = 0.2
_ORDERS = msgspec.json.Decoder(Order)


class PlayedSupervisor(asyncio.Protocol):
    def __init__(self, port: int, token: str) -> None:
        self.report = Report(0, "running", time.time())
        self.order: Order | None = None
        self._port, self._token = port, token
        self._transport: asyncio.Transport | None = None
        self._connecting: asyncio.Task[object] | None = None
        self._received, self._is_closed = b"", False

    def connect(self) -> None:
        if not self._is_closed:
            loop = asyncio.get_running_loop()
            opening = loop.create_connection(lambda: self, "127.0.0.1", self._port)
            self._connecting = loop.create_task(opening)

    def fail(self) -> None:
        """As a real supervisor does, it drops its long poll and reports on a new connection."""
        self._stop(Exit(1, time.time(), log=()))
        self._hang_up()

    def close(self) -> None:
        self._is_closed = True
        self._hang_up()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport, self._received = transport, b""
        self._send()

    def connection_lost(self, exc: Exception | None) -> None:
        pause = RETRY_SECONDS if self._transport else 0
        self._transport = None
        asyncio.get_running_loop().call_later(pause, self.connect)

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, is_whole, body = self._received.partition(b"\r\n\r\n")
        length = head.partition(b"\r\nContent-Length:")[2].partition(b"\r\n")[0]
        if not is_whole or len(body) < int(length or 0):
            return
        self._received, status = b"", int(head[9:12])
        if status == 200:
            self._obey(_ORDERS.decode(body))
        if status in (200, 204):
            self._send()
        elif status != 503:  # The operator closes that connection.
            raise SystemExit(f"the operator refused a supervisor: {status} {body.decode()}")

    def _obey(self, order: Order) -> None:
        self.order = order
        if order.verb == "stop" and self.report.state == "running":
            self._stop(Exit(143, time.time(), ordered=True, log=()))
        elif order.verb == "run" and order.attempt > self.report.attempt:
            self.report = Report(order.attempt, "running", time.time())
        elif order.verb == "exit":
            raise SystemExit("the operator did not restart the job in place")

    def _stop(self, end: Exit) -> None:
        self.report = Report(self.report.attempt, "stopped", self.report.started_at, end)

    def _send(self) -> None:
        have = f"?have={self.order.attempt}.{self.order.verb}" if self.order else ""
        body = msgspec.json.encode(self.report)
        head = (
            f"POST {REPORT_PATH}{have} HTTP/1.1\r\nHost: operator\r\n"
            f"Authorization: Bearer {self._token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n"
        )
        if self._transport:
            self._transport.write(head.encode() + body)

    def _hang_up(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            transport.abort()
