"""Parsing YAML or JSON text into a stream of YAML events."""

import json
import re
from collections.abc import Iterator

import yaml

from muster.client.manifests.errors import UnreadableError

DEEPEST = 100

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_JSON_OPENING = re.compile(r"[ \t\n]*(?={)")
_JSON_STRING = re.compile(r'(?P<text>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*:)?')
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
# Without libyaml, PyYAML quotes what it stumbled on, which may be a part of a Secret's value.
_QUOTED_INPUT = re.compile(r""",? (but found |(?<=handle )|(?<=character ))['"].*['"]""")
# The parser often fails one line after the cause, with an obscure message. These patterns recognise
# the common causes.
_CAUSES = {
    r"^[ -]*\t": "is indented with a tab; use spaces",
    r"^[ -]*\xa0|:\xa0": "has a no-break space, as text from a web page can; use plain spaces",
    r"^\s*```": "is a Markdown fence; take it out",
    r"^\s*//": "is not a comment here; comments begin with #",
    r"^[ -]*\w+: +(@|\*(?![\w-]))": "has a value that begins with * or @; put it in quotes",
}


def events(text: str) -> Iterator[tuple[yaml.Event, int]]:
    """Yield each event with its line. Unlike a YAML loader, this does not recurse on deep input."""
    objects = _json_objects(text)
    return _yaml_events(text) if objects is None else _json_events(objects)


def too_deep(line: int) -> UnreadableError:
    return UnreadableError(f"is nested deeper than the limit of {DEEPEST} levels", line)


def _yaml_events(text: str) -> Iterator[tuple[yaml.Event, int]]:
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise UnreadableError(f"has the control character U+{ord(control[0]):04X}", line)
    try:
        for event in yaml.parse(text, _LOADER):
            yield event, event.start_mark.line + 1 if event.start_mark else 1
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text.split("\n")) from None
    # A ValueError comes from a tag whose escapes are not UTF-8.
    except (yaml.YAMLError, ValueError) as error:
        raise UnreadableError(f"is not YAML or JSON: {error}") from None


def _explained(error: yaml.MarkedYAMLError, lines: list[str]) -> UnreadableError:
    line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    if "nesting depth" in str(error.problem):  # libyaml reads ahead, and has a limit of its own.
        return too_deep(line)
    for number in range(max(line - 1, 1), line + 1):
        for sign, cause in _CAUSES.items():
            if re.search(sign, lines[number - 1]):
                return UnreadableError(cause, number)
    complaint = f"is not YAML or JSON: {_QUOTED_INPUT.sub('', str(error.problem))}"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        complaint += f" {error.context} that begins on line {error.context_mark.line + 1}"
    if re.search("mapping values|expected key|expected '-'|expected <block end>", complaint):
        complaint += "; check the indentation, and quote any value that holds ': '"
    return UnreadableError(complaint, line)


def _json_objects(text: str) -> list[str] | None:
    """Split JSON objects that follow one another, as jq prints them. None for any other text."""
    decoder, objects, start = json.JSONDecoder(), [], 0
    while opening := _JSON_OPENING.match(text, start):
        try:
            _, end = decoder.raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            return None
        objects.append(text[start:end])
        start = end
    return None if text[start:].strip(" \t\n") else objects


def _json_events(objects: list[str]) -> Iterator[tuple[yaml.Event, int]]:
    """Parse each object as YAML, because Python's JSON parser does not report lines."""
    lines_above = 0
    for text in objects:
        for event, line in _yaml_events(_JSON_STRING.sub(_as_yaml, text).replace("\t", " ")):
            yield event, lines_above + line
        lines_above += text.count("\n")


def _as_yaml(string: re.Match[str]) -> str:
    """Rewrite a JSON string for YAML, which refuses surrogates, some characters and long keys."""
    # As in Go, half of a surrogate pair becomes the replacement character.
    value = json.loads(string["text"]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    escaped = value.encode("unicode_escape").decode().replace('"', r"\"")
    return f'? "{escaped}"{string["colon"]}' if string["colon"] else f'"{escaped}"'
