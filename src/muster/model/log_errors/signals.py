"""Linux's signals. The `signal` module has the numbers of the system that it runs on."""

SIGKILL, SIGTERM = 9, 15

_SIGNALS = {
    1: ("SIGHUP", "Hangup"),
    2: ("SIGINT", "Interrupt"),
    4: ("SIGILL", "Illegal instruction"),
    6: ("SIGABRT", "Aborted"),
    7: ("SIGBUS", "Bus error"),
    8: ("SIGFPE", "Floating point exception", "Floating-point exception"),
    9: ("SIGKILL", "Killed"),
    11: ("SIGSEGV", "Segmentation fault"),
    13: ("SIGPIPE", "Broken pipe"),
    15: ("SIGTERM", "Terminated"),
}
_NUMBERS = {name: number for number, names in _SIGNALS.items() for name in names}


def name_of(number: int) -> str:
    return _SIGNALS[number][0] if number in _SIGNALS else f"signal {number}"


def number_of(name: str) -> int | None:
    """`name` is a signal's name or its description."""
    return _NUMBERS.get(name)


def is_signal(exit_code: int | None) -> bool:
    return exit_code is not None and 128 < exit_code <= 128 + 64
