"""The parameter types that several commands share."""

import re
from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter, Token

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TERM = re.compile(r"(\d+\.?\d*)(ms|s|m|h|d)")


def _seconds(_: object, tokens: Sequence[Token]) -> float:
    text = tokens[0].value
    text += "s" if text[-1:].isdecimal() else ""
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text))
    if _TERM.sub("", text) or not seconds:
        raise ValueError("give a time above zero, such as 15s or 10m")
    return seconds


def _not_blank(_: object, tokens: Sequence[Token]) -> str:
    """Refuse a blank value. A validator would not do, as it also sees the flag's empty default."""
    if not tokens[0].value.strip():
        raise ValueError("it is empty; give it a value, or leave the flag out")
    return tokens[0].value


def _check_namespace(_: object, text: str) -> None:
    if not re.fullmatch("([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?", text):
        raise ValueError("give one namespace, in lower-case letters, digits and dashes")


NOT_BLANK = Parameter(converter=_not_blank)
"""Marks a flag for which an unset shell variable must not silently select the default."""

Duration = Annotated[float, Parameter(converter=_seconds, metavar="TIME")]
Namespace = Annotated[str, Parameter(validator=_check_namespace)]
NamespaceFlag = Annotated[
    Namespace, NOT_BLANK, Parameter(name=["--namespace", "-n"], metavar="NAME", show_default=False)
]
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
OperatorFlags = Annotated[
    tuple[str, ...], Parameter(allow_leading_hyphen=True, negative=(), show_default=False)
]
