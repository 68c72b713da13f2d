"""A container's log as the kubelet serves it, with a timestamp at the start of each line."""

import asyncio
import io
import re
from collections.abc import Iterator
from datetime import datetime

from muster.kube.client import Client
from muster.kube.transport import Query

PATIENCE_SECONDS = 5
LONGEST_PIECE = 1024 * 1024
MOST_BYTES_PER_TAIL = 1024 * 1024
BYTES_PER_TIMED_LINE = 64
"""`read_tail` takes a line with its timestamp to be at least this long."""

_TIMESTAMP = re.compile(rb"(\d{4}-\d\d-\d\dT[\d:]{8})(?:\.(\d+))?(Z|[+-][\d:]{5}) ")


async def last_line_time(
    client: Client, namespace: str, pod: str, container: str
) -> datetime | None:
    query = {"container": container, "tailLines": "1", "timestamps": "true", "limitBytes": "64"}
    async with asyncio.timeout(PATIENCE_SECONDS):
        line = b"".join([chunk async for chunk in client.log(namespace, pod, query)])
    return datetime.fromisoformat(line.split()[0].decode()) if line.strip() else None


async def read_tail(
    client: Client,
    namespace: str,
    pod: str,
    container: str,
    size: int,
    previous: bool = False,
    timestamps: bool = False,
) -> bytes:
    """Return up to `size` bytes from the end of a log, however long its lines are.

    The server counts back from the end only in lines, and `limitBytes` keeps the beginning of
    those. So if the answer is cut short, this asks again for fewer lines.
    """
    lines = max(size // (BYTES_PER_TIMED_LINE if timestamps else 8), 1)
    while True:
        query: Query = {
            "container": container,
            "previous": str(previous).lower(),
            "tailLines": lines,
            "limitBytes": MOST_BYTES_PER_TAIL,
            **({"timestamps": "true"} if timestamps else {}),
        }
        text = b"".join([chunk async for chunk in client.log(namespace, pod, query)])
        if len(text) < MOST_BYTES_PER_TAIL or lines == 1:
            return text[-size:]
        lines = max(lines // 3, 1)


def timestamp_of(line: bytes) -> str:
    """The line's time, in a form that sorts, or "" for an error message of the kubelet's own."""
    if not (found := _TIMESTAMP.match(line)):
        return ""
    # Older kubelets leave out the zeros at the end of a fraction.
    seconds, fraction, zone = found.groups(b"")
    return (seconds + b"." + fraction.ljust(9, b"0") + zone).decode()


def split_timestamps(lines: list[bytes]) -> list[tuple[bytes, bytes]]:
    """Return each line's timestamp as the kubelet wrote it, which may be empty, and its text."""
    match = _TIMESTAMP.match
    return [
        (found[0], line[found.end() :]) if (found := match(line)) else (b"", line) for line in lines
    ]


def without_timestamps(lines: list[bytes]) -> bytes:
    return b"".join([text for _, text in split_timestamps(lines)])


class LineSplitter:
    """Splits a log into lines, wherever its chunks happen to end. Each line keeps its newline.

    A program may print for days without a newline. To bound memory, a line is cut into pieces of
    at most `LONGEST_PIECE` bytes. Each has the line's timestamp, and only the last has a newline.
    """

    def __init__(self) -> None:
        self._unfinished = bytearray()

    @property
    def unfinished(self) -> bytes:
        """What has come since the last line or piece."""
        return bytes(self._unfinished)

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the lines and pieces that this chunk completes."""
        self._unfinished += chunk
        may_be_long = len(self._unfinished) > LONGEST_PIECE
        if not may_be_long and b"\n" not in chunk:
            return []
        lines = io.BytesIO(self._unfinished).readlines()
        if may_be_long:
            lines = [piece for line in lines for piece in _pieces(line)]
        self._unfinished = bytearray(b"" if lines[-1].endswith(b"\n") else lines.pop())
        return lines


def _pieces(line: bytes) -> Iterator[bytes]:
    timestamp = found[0] if (found := _TIMESTAMP.match(line)) else b""
    while len(line) > LONGEST_PIECE:
        # Cut before the first byte of a character. In UTF-8 up to three others follow that byte.
        cuts = range(LONGEST_PIECE, LONGEST_PIECE - 4, -1)
        cut = next((each for each in cuts if line[each] & 0xC0 != 0x80), LONGEST_PIECE)
        yield line[:cut]
        line = timestamp + line[cut:]
    yield line
