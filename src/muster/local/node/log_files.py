"""The files that hold the log of one run of a container: `0.log`, then `0.log.1`, and so on."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

LARGEST_FILE = 256 * 1024 * 1024
# A program that prints without end must not fill the disk that holds the user's checkpoints.
MOST_FILES = 16
FREE_BYTES_TO_LEAVE = 1024 * 1024 * 1024

OpenFiles = dict[int, BinaryIO]
"""The open files of a log, by their numbers."""


class LogFiles:
    def __init__(self, first: Path, largest: int = LARGEST_FILE, most: int = MOST_FILES) -> None:
        self._first = first
        self._largest = largest
        self._most = most
        self._writing: BinaryIO | None = None
        self._readers: dict[object, OpenFiles] = {}

    @property
    def is_open(self) -> bool:
        return self._writing is not None

    def open(self) -> None:
        self._first.parent.mkdir(parents=True, exist_ok=True)
        self._writing = self._first.open("wb", buffering=0)

    def append(self, records: bytes) -> None:
        """Write all of `records`, or write none and raise OSError."""
        assert self._writing
        if self._writing.tell() >= self._largest:
            self._start_next_file(self._writing)
        file, start = self._writing, self._writing.tell()
        try:
            while records:
                records = records[file.write(records) :]
        except OSError:
            file.truncate(file.seek(start))
            raise

    def close(self) -> None:
        if self._writing:
            self._writing.close()
            self._writing = None

    def remove(self) -> None:
        for number in self._numbers():
            self._path(number).unlink(missing_ok=True)

    @contextmanager
    def reading(self) -> Iterator[OpenFiles]:
        """Open every file, and each new one as it is made, so that they outlast the pod's folder.

        The reader takes them out of the dictionary one at a time, and closes those that it takes.
        """
        key, files = object(), OpenFiles()
        self._readers[key] = files
        try:
            for number in self._numbers():
                with suppress(FileNotFoundError):
                    files[number] = self._path(number).open("rb")
            yield files
        finally:
            del self._readers[key]
            for file in files.values():
                file.close()

    def _start_next_file(self, full: BinaryIO) -> None:
        numbers = self._numbers()
        new = max(numbers, default=0) + 1
        is_disk_low = shutil.disk_usage(self._first.parent).free < FREE_BYTES_TO_LEAVE
        if numbers and (len(numbers) >= self._most or is_disk_low):
            self._drop(numbers[0])
        self._writing = self._path(new).open("wb", buffering=0)
        full.close()
        for files in self._readers.values():
            files[new] = self._path(new).open("rb")

    def _drop(self, number: int) -> None:
        self._path(number).unlink(missing_ok=True)
        for files in self._readers.values():
            if number in files:
                files.pop(number).close()

    def _numbers(self) -> list[int]:
        paths = self._first.parent.glob(f"{self._first.name}*")
        return sorted(0 if path == self._first else int(path.suffix[1:]) for path in paths)

    def _path(self, number: int) -> Path:
        return self._first.with_name(f"{self._first.name}.{number}") if number else self._first
