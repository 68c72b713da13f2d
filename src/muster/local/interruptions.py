"""The signals that end a command. Only a second Ctrl-C may cost a pod its grace period."""

import asyncio
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from muster.local.node.shutdown import StoppingPod
from muster.local.stopping import describe_wait, how_to_kill

# A wrapper such as `timeout` passes one signal on twice: to its child, and to the process group.
ECHO_SECONDS = 0.1


class Interruptions:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self.first: signal.Signals | None = None
        self.on_first: Callable[[], object] = lambda: None
        self.on_second_ctrl_c: Callable[[], object] = lambda: None
        self._tell = tell
        self._next_ctrl_c_kills = False
        self._is_waiting = False

    @contextmanager
    def catching(self, *numbers: signal.Signals) -> Iterator[None]:
        """A signal that the command was started to ignore, as under `nohup`, stays ignored."""
        loop = asyncio.get_running_loop()
        caught = []
        for number in numbers:
            if signal.getsignal(number) != signal.SIG_IGN:
                with suppress(NotImplementedError):  # Windows has no pods to stop.
                    loop.add_signal_handler(number, self._receive, number)
                    caught.append(number)
        try:
            yield
        finally:
            for number in caught:
                loop.remove_signal_handler(number)

    def tell_of_wait(self, pods: Sequence[StoppingPod]) -> None:
        self._is_waiting = True
        self._tell(describe_wait(pods, interrupted=self._next_ctrl_c_kills))

    def _receive(self, number: signal.Signals) -> None:
        if self.first is None:
            self.first = number
            self.on_first()
        if number == signal.SIGINT and self._next_ctrl_c_kills:
            self.on_second_ctrl_c()
        elif number == signal.SIGINT:
            asyncio.get_running_loop().call_later(ECHO_SECONDS, self._expect_second_ctrl_c)

    def _expect_second_ctrl_c(self) -> None:
        if self._is_waiting and not self._next_ctrl_c_kills:
            self._tell(f"still waiting; {how_to_kill(interrupted=True)}")
        self._next_ctrl_c_kills = True
