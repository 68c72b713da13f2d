"""Refusing a label selector that matches more than its author can have meant.

An unset shell variable leaves a hole in a selector, and the API server reads some holes as "all".
Whatever else is wrong with a selector, the server refuses by itself.
"""

import re

from muster.client.errors import BadNameError

_NOT_EQUAL_TO_NOTHING = re.compile(r"!=\s*(,|$)")
_NOT_IN = re.compile(r"\bnotin\s*\(([^)]*)\)")


def check_selector(selector: str) -> None:
    """Raise `BadNameError` for a risky selector.

    The empty string means no selector, and is allowed.
    """
    if "\0" in selector:  # The API server ignores everything after a NUL.
        raise BadNameError(f"the selector {selector!r} contains a NUL character")
    if selector and not re.search(r"\w", selector):
        raise BadNameError(f"the selector {selector!r} names no label; write one such as team=a")
    excluded = [value for values in _NOT_IN.findall(selector) for value in values.split(",")]
    if _NOT_EQUAL_TO_NOTHING.search(selector) or not all(map(str.strip, excluded)):
        raise BadNameError(
            f"the selector {selector!r} excludes an empty value, so it would also match the jobs "
            "that it was meant to spare; fill the value in"
        )
