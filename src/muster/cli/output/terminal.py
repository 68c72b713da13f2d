"""Writing to a terminal safely, including text that comes from pods and from the cluster."""

import os
import re
import sys
import zlib

# C0 and C1 controls but for tab and newline, and the marks that reorder what is displayed.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLE = re.compile(r"\x1b\[[0-9;]*[mK]")


def printable(text: str) -> str:
    """Escape every character that could control a terminal."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_last_drawn(line: str) -> str:
    """Strip a line's colours. On a terminal, also keep only the last redraw of a progress bar."""
    if line.isascii() and line.isprintable() and line.strip():  # Nearly every line is this plain.
        return line
    line = _STYLE.sub("", line).rstrip("\r")
    if not sys.stdout.isatty():
        return printable(line)
    drawn = [part for part in re.split("\r|\b{2,}", line) if part.strip()]
    return printable(drawn[-1]) if drawn else ""


def last_lines(text: str) -> list[str]:
    """Quote the last ten lines of a log."""
    return [f"> {as_last_drawn(line)}" for line in text.rstrip().split("\n")[-10:] if text]


def complain(text: object) -> None:
    print(f"muster: {printable(str(text))}", file=sys.stderr)


def warn(text: str) -> None:
    print(f"warning: {printable(text)}", file=sys.stderr)


_COLOURS = (36, 35, 33, 34, 96, 95, 94)
DIM, GOOD, BAD = "2", "1;32", "1;31"


def painted(text: str, style: object) -> str:
    """Apply an ANSI style, unless the output is a pipe or NO_COLOR is set."""
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain or not sys.stdout.isatty() else f"\x1b[{style}m{text}\x1b[0m"


class Labelled:
    """Prints each line after the name of its source, with the names aligned in one column."""

    def __init__(self, width: int = 0) -> None:
        self._width = width
        self._labels: dict[tuple[str, object, int], str] = {}

    def output(self, source: str, line: str) -> None:
        colour = _COLOURS[zlib.crc32(source.encode()) % len(_COLOURS)]
        self.show(source, as_last_drawn(line), colour)

    def show(self, source: str, text: str, style: object) -> None:
        self._width = max(self._width, len(source))
        if (key := (source, style, self._width)) not in self._labels:
            self._labels[key] = painted(f"{printable(source):<{self._width}} |", style)
        _write_now(f"{self._labels[key]} {text}\n")


def _write_now(text: str) -> None:
    """Write past the buffer of standard output.

    A thread that waits for a slow reader would otherwise hold the buffer's lock, and Python aborts
    if it cannot take that lock at exit, as after Ctrl-C.
    """
    stream = sys.stdout
    if raw := getattr(getattr(stream, "buffer", None), "raw", None):
        stream.flush()
        data = text.encode(stream.encoding, stream.errors or "strict")
        while data:
            data = data[raw.write(data) :]
    else:
        print(text, end="", flush=True)
