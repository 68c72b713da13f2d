"""Taking a terminal's escape sequences out of a log."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+\x07?)")


def without_colours(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text
