"""The error that the local cluster raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class LocalError(Exception):
    """The message is for the user: one line on what went wrong, and perhaps the end of a log."""


@contextmanager
def trying_to(action: str) -> Iterator[None]:
    """Turn an `OSError`, such as a full disk, into a `LocalError`."""
    try:
        yield
    except OSError as error:
        raise LocalError(f"cannot {action}: {error}") from None
