"""A played supervisor that follows the whole protocol, and finds whichever operator leads."""

import asyncio
import time
from collections.abc import Callable, Sequence
from itertools import cycle

from bench.speed import played_supervisors
from muster.api.fields import Json
from muster.api.supervision import Order
from tests.support.supervisors import PlayedSupervisor


class SoakSupervisor(played_supervisors.PlayedSupervisor):
    """It has the benchmark's HTTP client, and the state machine of the story tests."""

    def __init__(self, pod: Json, ports: Sequence[int], token: str) -> None:
        super().__init__(ports[0], token)
        self.state = PlayedSupervisor.of(pod, time.time())
        self.report = self.state.report
        self.on_start: Callable[[], None] = lambda: None
        """This is called the moment that an order starts the command again."""
        self._ports = cycle(ports)

    def connect(self) -> None:
        """Try each operator in turn, as a Service in front of them would."""
        self._port = next(self._ports)
        super().connect()
        if self._connecting and not self._is_closed:
            self._connecting.add_done_callback(self._retry_if_refused)

    def report_any_change(self) -> None:
        if self.report != self.state.report:
            self.report = self.state.report
            self._hang_up()

    def _retry_if_refused(self, connecting: asyncio.Task[object]) -> None:
        if not connecting.cancelled() and connecting.exception():
            asyncio.get_running_loop().call_later(played_supervisors.RETRY_SECONDS, self.connect)

    def _obey(self, order: Order) -> None:
        runs = len(self.state.attempts_run)
        self.state.hear(order, time.time())
        self.order, self.report = order, self.state.report
        if len(self.state.attempts_run) > runs:
            self.on_start()
