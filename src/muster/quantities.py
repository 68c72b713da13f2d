"""Kubernetes' resource quantities: 500m, 2Gi, 1e3."""

import math
import re
from fractions import Fraction

_BINARY = {suffix + "i": Fraction(1024) ** power for power, suffix in enumerate("KMGTPE", 1)}
_DECIMAL = {
    suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)
}
_UNITS = _DECIMAL | _BINARY
# The lengths are bounded so that no manifest can make us work out a huge number.
_FORM = re.compile(
    r"([+-]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40}))(?:([eE][+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?",
    re.ASCII,
)


def parse(quantity: object) -> Fraction:
    if not (match := _FORM.fullmatch(str(quantity))):
        raise ValueError(f"{quantity!r} is not a quantity")
    number, exponent, suffix = match.groups("")
    return Fraction(number + exponent) * _UNITS[suffix]


def equal(one: object, other: object) -> bool:
    """True if both are valid quantities that the API server would store as the same amount."""
    try:
        return _round_up(parse(one), "n") == _round_up(parse(other), "n")
    except ValueError:
        return False


def render(amount: Fraction, binary: bool = False) -> str:
    """Format an amount in its shortest form, rounded up to a thousandth as a pod's requests are."""
    amount, units = _round_up(amount, "m"), _UNITS if binary else _DECIMAL
    forms = (f"{amount // unit}{suffix}" for suffix, unit in units.items() if amount % unit == 0)
    return min(forms, key=len)


def _round_up(amount: Fraction, suffix: str) -> Fraction:
    return math.ceil(amount / _UNITS[suffix]) * _UNITS[suffix]
