"""Checking `progressPattern` without running it.

Even compiling a pattern can take seconds, if it has many wide ranges of characters. So it is only
parsed here, with the parser that `re.compile` uses, whose work grows with the pattern's length.
"""

import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from muster.api.problems import Problem
from muster.api.progress import LONGEST_PATTERN, MOST_METRICS
from muster.model.job import Job

MOST_REPEATS = 10_000
"""`re` needs memory for each repeat that a pattern insists on, even one that matches nothing."""

_PARSER: Any = vars(re)["_parser"]


def problems(job: Job[Any]) -> Iterator[Problem]:
    path, pattern = ("spec", "runPolicy", "progressPattern"), job.policy.progress_pattern
    if pattern is None:
        return
    if (size := len(pattern.encode())) > LONGEST_PATTERN:
        yield Problem(path, f"has {size:,} bytes; the limit is {LONGEST_PATTERN:,}")
    elif complaint := _complaint(pattern):
        yield Problem(path, complaint)
    if not job.policy.supervise:
        yield Problem(path, "needs runPolicy.supervise: true, because the supervisor matches it")


@lru_cache(maxsize=1024)
def _complaint(pattern: str) -> str:
    if "\0" in pattern:
        return r"has a NUL character, which no command line can carry; write \x00"
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _PARSER.parse(pattern)
        _check_parts(parsed, repeats=1)
    except (re.error, OverflowError, ValueError) as error:
        return f"is not a usable Python regular expression: {str(error)[:200]!a}"
    except RecursionError:
        return "is nested too deeply"
    names = parsed.state.groupdict.keys()
    if "step" not in names:
        return r"must have a group named step, such as (?P<step>\d+)"
    if (metrics := len(names - {"step", "total", "loss"})) >= MOST_METRICS:
        return f"has {metrics} metrics besides loss; the limit is {MOST_METRICS - 1}"
    return ""


def _check_parts(parts: Any, repeats: int) -> None:
    if repeats > MOST_REPEATS:
        raise ValueError(f"a part must repeat more than {MOST_REPEATS:,} times")
    for kind, value in parts:
        is_behind = kind in (_PARSER.ASSERT, _PARSER.ASSERT_NOT) and value[0] < 0
        if is_behind and len(set(value[1].getwidth())) > 1:
            raise ValueError("a look-behind must have a fixed width")
        times = max(value[0], 1) if str(kind).endswith("_REPEAT") else 1
        for inner in _subpatterns(value):
            _check_parts(inner, repeats * times)


def _subpatterns(value: object) -> Iterator[object]:
    if isinstance(value, _PARSER.SubPattern):
        yield value
    elif isinstance(value, tuple | list):
        for each in value:
            yield from _subpatterns(each)
