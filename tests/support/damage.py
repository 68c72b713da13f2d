"""Random damage to JSON, as a careless tool, a restore or a hand-made edit might do it."""

import copy
import re

ODD_TIMES = (
    "0001-01-01T00:00:00Z",
    "1970-01-01T00:00:00Z",
    "2001-02-03T04:05:06Z",
    "2031-02-03T04:05:06",
    "8999-12-31T23:59:59Z",
    "9999-12-31T23:59:59Z",
)
ODD_NUMBERS = (-1, 0, 1, 2, 7, 99_999, 100_000, 10**8 - 1, 2**31 - 1, 2**63 - 1)
ODD_TEXTS = ("", "0", "1-2", "5", "9-1", "packed:?", "True", "False", "Worker", "Nobody", "²")

_TIME = re.compile(r"\d{4}-\d\d-\d\dT")


def damaged(random, value, numbers=ODD_NUMBERS):
    """Return a copy in which one part is lost, or has an odd value of the same type."""
    value = copy.deepcopy(value)
    if not (places := list(_places(value))):
        return value
    # Without weights, nearly every choice would be a leaf.
    weights = [3 if isinstance(holder[key], dict | list) else 1 for holder, key in places]
    [(holder, key)] = random.choices(places, weights)
    old = holder[key]
    if random.random() < 0.5 or isinstance(old, dict) or old is None:
        del holder[key]
    elif isinstance(old, list):
        holder[key] = random.choice([old[::-1], old + old, old[:1], old[-1:]])
    elif isinstance(old, bool):
        holder[key] = not old
    elif isinstance(old, int | float):
        holder[key] = random.choice(numbers)
    else:
        holder[key] = random.choice(ODD_TIMES if _TIME.match(old) else ODD_TEXTS)
    return value


def _places(value):
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(part, dict | list):
            yield from _places(part)
