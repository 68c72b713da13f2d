"""Reading unquoted YAML scalars as kubectl does, which follows neither YAML 1.1 nor 1.2 exactly."""

import math
import re

Scalar = str | int | float | bool | None


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.title(), word.upper())]


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("", "~", "null")),
    **dict.fromkeys(_spellings("true", "yes", "y", "on"), True),
    **dict.fromkeys(_spellings("false", "no", "n", "off"), False),
    **dict.fromkeys(_spellings(".inf", "+.inf"), math.inf),
    **dict.fromkeys(_spellings("-.inf"), -math.inf),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_INTEGERS = {
    16: re.compile(r"[-+]?0[xX][0-9a-fA-F]+"),
    8: re.compile(r"[-+]?0[oO]?[0-7]+"),
    2: re.compile(r"[-+]?0[bB][01]+"),
    10: re.compile(r"[-+]?(0|[1-9][0-9]{0,19})"),
}
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def meaning(word: str) -> Scalar:
    """Resolve a scalar: `no` is false, `0644` is 420, `1e3` is 1000, and `12:30` is a string."""
    if word in _WORDS:
        return _WORDS[word]
    if word[0] not in "+-.0123456789":
        return word
    # After a leading point, Go takes an underscore only between digits.
    digits = re.sub(r"(?<=\d)_(?=\d)" if word[0] == "." else "_", "", word)
    for base, form in _INTEGERS.items():
        if form.fullmatch(digits) and -(2**63) <= int(digits, base) < 2**64:
            return int(digits, base)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return word
