"""The `sitecustomize` module of every Python that a supervised command starts.

It lets the supervisor ask for the stack of the process's main thread, and tells the supervisor if
that thread has died of an exception. It starts no thread, and it prints nothing.

`pythons.py` copies this file into a folder on PYTHONPATH. Any version of Python may run it, so its
types are in comments.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)
SIGNAL_FROM_LAST = 5
"""Libraries take real-time signals from both ends of the range, but rarely this far in."""
RAISED = ".raised"
PATH_WAS_EMPTY = "pythonpath-was-empty"
"""This file is in the folder if the container has no PYTHONPATH of its own."""

_registration = None  # type: tuple[int, os.stat_result] | None


def start():  # type: () -> None
    try:
        _run_the_next_sitecustomize()
    finally:
        _quietly(_restore_working_folder)
        _quietly(_set_up)


def _run_the_next_sitecustomize():  # type: () -> None
    sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


def _restore_working_folder():  # type: () -> None
    """`PYTHONPATH=$PYTHONPATH:/lib` would have left an empty entry, which means the working folder.

    A more careful script would have left none, so the folder goes last, where it hides no module.
    """
    is_extended = os.environ.get("PYTHONPATH", FOLDER) != FOLDER
    if is_extended and os.path.exists(os.path.join(FOLDER, PATH_WAS_EMPTY)):
        sys.path.append(os.getcwd())


def _quietly(step):  # type: (Callable[[], None]) -> None
    try:  # noqa: SIM105
        step()
    except Exception:
        pass  # The program must run as it would have without us.


def _set_up():  # type: () -> None
    import signal

    # As Python exits, it goes back to this. A signal that comes just then must not kill it.
    signal.signal(signal.SIGRTMAX - SIGNAL_FROM_LAST, signal.SIG_IGN)
    _register()
    _watch_for_uncaught_exception()
    os.register_at_fork(after_in_child=lambda: _quietly(_register))


def name_of_process_folder():  # type: () -> str
    """Only the supervisor's PID namespace has a folder. A sandbox's ids would name strangers."""
    return "processes-" + str(os.stat("/proc/self/ns/pid").st_ino)


def _path():  # type: () -> str
    return os.path.join(FOLDER, name_of_process_folder(), str(os.getpid()))


def _register():  # type: () -> None
    """Open the file that the stack is written to, and lock it.

    The kernel drops the lock when the process ends, replaces its program or closes the file, and a
    child does not inherit it. So the lock tells the supervisor that the signal is safe to send.
    """
    import faulthandler
    import signal

    global _registration
    inherited, _registration = _registration, None
    if inherited and os.path.samestat(os.fstat(inherited[0]), inherited[1]):
        os.close(inherited[0])
    file = os.open(_path(), os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
    # Reading other threads' stacks while they run could crash the process.
    faulthandler.register(signal.SIGRTMAX - SIGNAL_FROM_LAST, file, all_threads=False)
    os.lockf(file, os.F_TLOCK, 0)
    _registration = file, os.fstat(file)


def _watch_for_uncaught_exception():  # type: () -> None
    """Programs replace `sys.excepthook`, so this wraps the first step of Python's shutdown."""
    import threading

    wait_for_threads = threading._shutdown  # type: ignore[attr-defined]

    def shut_down():  # type: () -> None
        _quietly(_note_uncaught_exception)
        wait_for_threads()

    threading._shutdown = shut_down  # type: ignore[attr-defined]


def _note_uncaught_exception():  # type: () -> None
    # Test runners and interactive shells also set these, for exceptions that they have caught.
    error, traceback = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
    if not (isinstance(error, Exception) and traceback and traceback.tb_frame.f_back is None):
        return
    if traceback.tb_frame.f_code.co_name in ("<module>", "_run_module_as_main"):
        _quietly(_exit_with_1_on_sighup)
        os.rename(_path(), _path() + RAISED)


def _exit_with_1_on_sighup():  # type: () -> None
    """A handler gets the signal's number, which is 1. This one works even while C code waits."""
    import ctypes

    libc = ctypes.CDLL(None)
    libc.signal(1, libc._exit)


MYPY = False
if MYPY:
    from typing import Callable  # noqa: F401

if __name__ == "sitecustomize":
    start()
