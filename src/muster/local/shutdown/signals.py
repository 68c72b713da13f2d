"""Handling the signals that end a command. Only a second Ctrl-C cuts a pod's grace period short."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from muster.local.node.shutdown import StoppingPod
from muster.local.shutdown.grace_period import describe_wait, how_to_kill

# A wrapper such as `timeout` passes one signal on twice: to its child, and to the process group.
ECHO_SECONDS = 0.1
NOTIFY_SECONDS = 0.2


def _without_blocking(notify: Callable[[str], None], text: str) -> None:
    """Notify from another thread, so that a paused reader cannot block the next signal."""
    thread = threading.Thread(target=notify, args=[text], daemon=True)
    thread.start()
    thread.join(NOTIFY_SECONDS)


class SignalHandler:
    """Handles signals for a command, through the command's own event loop."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self.first: signal.Signals | None = None
        self.on_first: Callable[[], object] = lambda: None
        self.on_second_ctrl_c: Callable[[], object] = lambda: None
        self.notify = partial(_without_blocking, notify)
        self._next_ctrl_c_kills = False
        self._is_waiting = False

    @contextmanager
    def catching(self, *numbers: signal.Signals) -> Iterator[None]:
        """Handle these signals inside the block.

        One that is ignored, as under `nohup`, stays ignored.
        """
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

    def report_wait(self, pods: Sequence[StoppingPod]) -> None:
        self._is_waiting = True
        self.notify(describe_wait(pods, interrupted=self._next_ctrl_c_kills))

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
            self.notify(f"still waiting; {how_to_kill(interrupted=True)}")
        self._next_ctrl_c_kills = True


class InProcessShutdown:
    """Stops a cluster that runs inside a user's program, where a signal arrives as an exception."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._has_had_ctrl_c = False

    def report_wait(self, pods: Sequence[StoppingPod]) -> None:
        self._notify(describe_wait(pods, interrupted=self._has_had_ctrl_c))

    @contextmanager
    def ending_with(self, stop_pods: Callable[[], None]) -> Iterator[None]:
        """However the block ends, call `stop_pods` until it returns or a second Ctrl-C comes."""
        try:
            yield
        except KeyboardInterrupt:
            self._has_had_ctrl_c = True
            raise
        finally:
            self._stop_despite_interruptions(stop_pods)

    def _stop_despite_interruptions(self, stop_pods: Callable[[], None]) -> None:
        try:
            stop_pods()
        except (KeyboardInterrupt, SystemExit) as interruption:
            if isinstance(interruption, KeyboardInterrupt):
                if self._has_had_ctrl_c:
                    raise
                self._has_had_ctrl_c = True
            self._stop_despite_interruptions(stop_pods)
            raise


@contextmanager
def exiting_on(*numbers: signal.Signals) -> Iterator[None]:
    """Raise `SystemExit` at the first of these signals, which would end the program on the spot.

    A signal that the program handles or ignores is left alone, and only the main thread may do it.
    """
    owner, is_exiting = os.getpid(), False

    def leave(number: int, _frame: object) -> None:
        nonlocal is_exiting
        if os.getpid() != owner:  # A forked child ends as it would have without this handler.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif not is_exiting:
            is_exiting = True
            raise SystemExit(128 + number)

    def replace(old: object, new: signal.Handlers | Callable[[int, object], None]) -> None:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) == old:
                signal.signal(number, new)

    replace(signal.SIG_DFL, leave)
    try:
        yield
    finally:
        replace(leave, signal.SIG_DFL)
