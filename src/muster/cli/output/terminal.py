"""Writing to a terminal safely, including text that comes from pods and from the cluster."""

import atexit
import os
import re
import shutil
import sys
import zlib
from contextlib import suppress

# C0 and C1 controls but for tab and newline, and the marks that reorder what is displayed.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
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


class _Footer:
    """A line below all other output. The cursor stays at its start, where the next line will be."""

    def __init__(self) -> None:
        self._is_drawn = False

    def draw(self, text: str) -> None:
        if text:
            # A line that wraps could not be erased.
            ascii_only = text.encode("unicode_escape").decode()
            _write_now(f"{ascii_only[: shutil.get_terminal_size().columns - 1]}\r")
            self._is_drawn = True

    def erase(self) -> None:
        if self._is_drawn:
            self._is_drawn = False
            with suppress(OSError):
                _write_now("\x1b[K")


_footer = _Footer()
atexit.register(_footer.erase)


def complain(text: object) -> None:
    _footer.erase()
    print(f"muster: {printable(str(text))}", file=sys.stderr)


def warn(text: str) -> None:
    _footer.erase()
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
        self._mid_line: str | None = None
        """The label of the line that has been printed only in part, if there is one."""
        self._footer = ""

    def set_footer(self, text: str) -> None:
        """Keep this line below the others, if the output goes to a terminal."""
        if sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
            self._footer = text
            self._write("")

    def _write(self, text: str) -> None:
        _footer.erase()
        _write_now(text)
        if self._mid_line is None:
            _footer.draw(self._footer)

    def output(self, source: str, text: str) -> None:
        self._write(self.render(source, text))

    def show(self, source: str, line: str, style: object) -> None:
        self._write(self._labelled(self._label(source, style), line, is_whole=True))

    def render(self, source: str, text: str) -> str:
        """Label what a pod printed. A last line without a newline goes on in the next call."""
        lines = text.removesuffix("\n")
        if not lines.replace("\n", "").isprintable():
            lines = "\n".join(map(as_last_drawn, lines.split("\n")))
        return self._labelled(self._label(source), lines, is_whole=text.endswith("\n"))

    def _labelled(self, label: str, lines: str, is_whole: bool) -> str:
        start = label if self._mid_line is None else "" if self._mid_line == label else f"\n{label}"
        self._mid_line = None if is_whole else label
        return start + lines.replace("\n", f"\n{label}") + ("\n" if is_whole else "")

    def _label(self, source: str, style: object = None) -> str:
        if (key := (source, style, self._width)) not in self._labels:
            self._width = max(self._width, len(source))
            style = style or _COLOURS[zlib.crc32(source.encode()) % len(_COLOURS)]
            self._labels[key] = painted(f"{printable(source):<{self._width}} |", style) + " "
        return self._labels[key]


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
