"""Reading the text of a file, of the manifests in a folder, or of standard input."""

import json
import sys
from pathlib import Path

from muster.client.manifests.errors import UnreadableError

LARGEST_FILE = 16 * 2**20
STANDARD_INPUT = "-"
_SUFFIXES = (".yaml", ".yml", ".json")


def files_in(given: str) -> list[str]:
    """Expand a folder to the manifests directly in it, sorted by name, as kubectl does."""
    if given == STANDARD_INPUT:
        return [given]
    try:
        entries = sorted(Path(given).iterdir()) if given and Path(given).is_dir() else None
    except OSError as error:
        raise _refused(error) from None
    if entries is None:
        return [given]
    found = [
        str(entry)
        for entry in entries
        if entry.suffix.lower() in _SUFFIXES and not entry.name.startswith(".")
    ]
    if not found:
        raise UnreadableError("this folder has no .yaml, .yml or .json file directly in it")
    return found


def text_of(file: str) -> str:
    content = _content(file)
    if len(content) > LARGEST_FILE:
        raise UnreadableError(f"is larger than the limit of {LARGEST_FILE >> 20} MiB")
    encoding = json.detect_encoding(content)  # YAML tells its encodings apart in the same way.
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise UnreadableError("is not UTF-8 or UTF-16 text; save it as UTF-8", line) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\n\ufeff", "\n")  # Files that were joined keep their byte-order marks.


def _content(file: str) -> bytes:
    try:
        if file == STANDARD_INPUT:
            return sys.stdin.buffer.read(LARGEST_FILE + 1) if sys.stdin else b""
        with Path(file).open("rb") as opened:
            return opened.read(LARGEST_FILE + 1)
    except OSError as error:
        if "://" in file:
            raise UnreadableError("is not a file; download it, or pipe it to -") from None
        raise _refused(error) from None


def _refused(error: OSError) -> UnreadableError:
    return UnreadableError(f"cannot be read: {(error.strerror or str(error)).lower()}")
