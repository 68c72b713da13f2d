"""Ports on the loopback that a cluster keeps for as long as it runs."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from muster.local.errors import trying_to


@contextmanager
def reserved_port(preferred: int) -> Iterator[int]:
    """Hold a port without listening on it.

    Linux then offers it to nobody who asks for a free port, yet lets a component listen there.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            holder.bind(("127.0.0.1", preferred))
        except OSError:
            holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def remembered_port(file: Path) -> Iterator[int]:
    """Reserve the port that the file names if it is free, and otherwise another."""
    try:
        last = int(file.read_text()) % 2**16
    except (OSError, ValueError):
        last = 0
    with reserved_port(last) as port:
        if port != last:
            with trying_to("record the local cluster's port"):
                file.write_text(f"{port}\n")
        yield port
