"""What one run of a container has printed.

The file has one record a line: the time, `F` for a full line or `P` for part of one, and the text.
"""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from muster.local.node.clock import now

FULL, PARTIAL = b"F", b"P"
LONGEST_RECORD = 16 * 1024
LARGEST_FILE = 256 * 1024 * 1024
BLOCK = 64 * 1024


@dataclass(frozen=True)
class Selection:
    follow: bool = False
    timestamps: bool = False
    since: datetime | None = None
    tail_lines: int | None = None
    limit_bytes: int | None = None


class Log:
    """Anyone may read it. While its container runs, it is open for writing."""

    def __init__(self, path: Path, largest: int = LARGEST_FILE) -> None:
        self.path = path
        self._largest = largest
        self._file: BinaryIO | None = None
        self._unfinished = b""
        self._grown = asyncio.Event()

    def open(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("wb", buffering=0)

    def write(self, output: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + output).split(b"\n")
        self._append(FULL, lines)
        if len(self._unfinished) >= LONGEST_RECORD:
            self._append_unfinished()

    def close(self) -> None:
        if self._file:
            self._append_unfinished()
            self._file.close()
            self._file = None
            self._wake_readers()

    async def read(self, selection: Selection) -> AsyncGenerator[bytes, None]:
        render = _Renderer(selection)
        room = selection.limit_bytes
        source = self._followed if selection.follow else self._stored
        async with aclosing(source(selection.tail_lines)) as blocks:
            async for records in blocks:
                text = b"".join(map(render, records))[:room]
                yield text
                if room is not None:
                    room -= len(text)
                    if room == 0:
                        return
                await asyncio.sleep(0)  # A long log must not hold up the node.

    async def _stored(self, lines: int | None) -> AsyncGenerator[list[bytes], None]:
        """Only what is there now: a container can write faster than we read."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            left = os.fstat(file.fileno()).st_size - _seek_to_last(lines, file)
            while left > 0 and (records := file.readlines(min(BLOCK, left - 1))):
                left -= sum(map(len, records))
                yield records

    async def _followed(self, lines: int | None) -> AsyncGenerator[list[bytes], None]:
        while self.path.exists():
            with self.path.open("rb") as file:
                _seek_to_last(lines, file)
                while True:
                    if records := file.readlines(BLOCK):
                        yield records
                    elif not os.fstat(file.fileno()).st_nlink:
                        break  # It was full, and a new file has its name.
                    elif self._file:
                        await self._grown.wait()
                    else:
                        return
            lines = None

    def _append_unfinished(self) -> None:
        self._append(PARTIAL, [self._unfinished] if self._unfinished else [])
        self._unfinished = b""

    def _append(self, tag: bytes, texts: list[bytes]) -> None:
        if not (texts and self._file):
            return
        prefix = b"%s %s " % (_stamp(now()), tag)
        try:
            if self._file.tell() >= self._largest:
                self._start_again(self._file)
            self._file.write(prefix + (b"\n" + prefix).join(texts) + b"\n")
        except OSError:
            return  # A full disk loses output, but must not stop the container.
        self._wake_readers()

    def _start_again(self, full: BinaryIO) -> None:
        """A follower reads the old file to its end, and then finds the new one."""
        self.path.unlink(missing_ok=True)
        self.open()
        full.close()

    def _wake_readers(self) -> None:
        self._grown.set()
        self._grown = asyncio.Event()


class _Renderer:
    def __init__(self, selection: Selection) -> None:
        self._since = _stamp(selection.since) if selection.since else b""
        self._timestamps = selection.timestamps
        self._at_line_start = True

    def __call__(self, record: bytes) -> bytes:
        stamp, _, rest = record.partition(b" ")
        tag, _, line = rest.partition(b" ")
        if stamp < self._since:
            return b""
        prefix = stamp + b" " if self._timestamps and self._at_line_start else b""
        self._at_line_start = tag == FULL
        return prefix + (line if tag == FULL else line.removesuffix(b"\n"))


def _stamp(moment: datetime) -> bytes:
    """Of fixed width, so that stamps compare as the times do."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z").encode()


def _seek_to_last(records: int | None, file: BinaryIO) -> int:
    if records is None:
        return 0
    newlines = records + 1  # Theirs, and the one that ends the record before them.
    end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(end - BLOCK, 0))
        block = file.read(end - start)
        if block.count(b"\n") >= newlines:
            unwanted = block.rsplit(b"\n", newlines)[0]
            return file.seek(start + len(unwanted) + 1)
        newlines -= block.count(b"\n")
        end = start
    return file.seek(0)
