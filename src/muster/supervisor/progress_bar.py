"""Reading tqdm's bars, and telling the training's from the others that a program draws."""

from __future__ import annotations

import re

from .progress_run import Reading, whole_number

# Bars that count bytes have numbers such as 1.2M, and so do not match.
_BAR = re.compile(
    r"\d%\|[^|]*\| *(?P<step>\d+)/(?P<total>\d+) \[(?P<elapsed>\d[\d:]{0,11})<[^,\]]*, *"
    r"(?:\?|[\d.]+) ?(?P<unit>[^,\]]*)(?P<postfix>[^\]]*)\]"
)
_UNIT = re.compile(r"(s/)?(it|iter|iteration|step|batch|epoch|update|round)(e?s)?(/s)?")
_OTHER_WORK = re.compile(
    r"\b(eval|valid|val\b(?![ =:]*\d)|test|sanity|predict|infer|(down|up)?load|fetch|sav|writ|read"
    r"|map\b|filter|generat|tokeniz|(pre)?process|resolv|extract|cach|scan|pars|convert)"
)
_TRAINING = re.compile(r"train|epoch|step|iter|loss")
_DIGITS = re.compile(r"[\d.]+")
_CURSOR_UP = "\x1b[A"


class Bars:
    """A bar that names training wins. Among equals, the one that has run the longest does."""

    def __init__(self) -> None:
        self._chosen: tuple[str, str] | None = None
        self._standing = (False, 0)
        self._inner: tuple[str, str] | None = None

    def read(self, line: str) -> Reading | None:
        if not (bar := _BAR.search(line)):
            return None
        title = _DIGITS.sub("0", line[: bar.start()].lower().rstrip("0123456789 "))
        name = title, bar["total"]
        # After it has drawn a bar that is inside another, tqdm moves the cursor back up.
        if _CURSOR_UP in line:
            self._inner = name
            return None
        # But it draws such a bar a last time, when it is full, in the place of the outer one.
        if name == self._inner and name != self._chosen and bar["step"] == bar["total"]:
            return None
        if _OTHER_WORK.search(title) or not _UNIT.fullmatch(bar["unit"].lower()):
            return None
        pairs = (each.partition("=") for each in bar["postfix"].split(", "))
        metrics = {name: value for name, has_value, value in pairs if has_value}
        clock = reversed(bar["elapsed"].split(":"))
        seconds = sum(int(part or 0) * 60**place for place, part in enumerate(clock))
        standing = bool(_TRAINING.search(title)) or "loss" in metrics, seconds
        if name != self._chosen and standing < self._standing:
            return None
        self._chosen, self._standing = name, max(standing, self._standing)
        return Reading(whole_number(bar["step"]), whole_number(bar["total"]), metrics, form="bar")
