"""The last words of code that is not Python: C++, Rust, Go, Java, a shell, or a signal handler."""

import re

from muster.model.log_errors.findings import ABORTED, Finding, Origin
from muster.model.log_errors.lines import Line
from muster.model.log_errors.lost_peers import is_lost_peer
from muster.model.log_errors.signals import name_of, number_of

MOST_MESSAGE_LINES = 100

_FATAL = re.compile(
    r"(?:\[?F\d{3,4} \d\d:|[\d-]{10} [\d:.]{8,18} F )[^\]]*+\] (?P<glog>.+)"
    r"|terminate called after throwing an instance of '(?P<thrown>[^']*+)"
    r"|(?P<abort>terminate called without.*|\S++ \S++ .{1,300}: Assertion `.*)"
    r"|(?P<rust>thread '[^']*+' (?:\(\d++\) )?panicked at .*)"
    r"|(?P<go>panic: .*)"
    r'|Exception in thread "main" (?P<java>.+)'
    r"|(?P<shell>\S{0,200}sh: .{1,300}(?:not found|: Permission denied))$"
    r"|Fatal Python error: (?P<python>.+)"
    r"|\*\*\* (?P<signal>SIG[A-Z]++) "
)
_HINTS = ("F", "[F", "2", "t", "p", "E", "*")
_EXIT_CODES = {"rust": (101, ABORTED), "go": (2,), "java": (1,), "shell": (126, 127)}


def find(lines: list[Line]) -> list[Finding]:
    found: list[Finding] = []
    for line in lines:
        text = line.text
        may_match = text.startswith(_HINTS) or "sh: " in text or "Assertion `" in text
        if may_match and (fatal := _FATAL.match(text)) and (form := fatal.lastgroup):
            codes = _EXIT_CODES.get(form, (ABORTED, 1))
            found.append(Finding("Exception", fatal[form], Origin.NATIVE, [line], codes))
            found[-1].rank = line.rank
        elif found and _continues(found[-1], line):
            found[-1].message.append(line)
    for each in found:
        _complete(each)
    return found


def _continues(found: Finding, line: Line) -> bool:
    if len(found.message) >= MOST_MESSAGE_LINES or line.rank not in (None, found.rank):
        return False
    return line.follows_at_once(found.first)


def _complete(found: Finding) -> None:
    """Work out what the message means, now that its further lines are known."""
    first, rest = found.first.text, [each.text for each in found.message]
    if first.startswith("terminate called after"):
        what = next((each for each in rest if each.startswith("  what():")), "")
        found.text = f"{found.text}: {what.removeprefix('  what():').strip()}".removesuffix(": ")
    elif first.startswith("thread '") and first.endswith(":") and rest:
        found.text += f" {rest[0]}"
    elif number := number_of(found.text):
        found.kind, found.exit_codes = "Signal", (128 + number,)
        found.text = f"its process got {name_of(number)}"
        return
    if is_lost_peer([first, found.text, *rest]):
        found.kind = "LostPeer"
