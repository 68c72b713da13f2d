"""Reading the file that the operator's `--default-run-policy` flag names."""

from pathlib import Path

import msgspec

from muster.api.conformance import conform
from muster.api.policy import RunPolicy
from muster.api.problems import Problem
from muster.api.schema import schema_of
from muster.client.manifests.documents import Parser
from muster.client.manifests.errors import ManifestError, UnreadableError
from muster.client.manifests.files import text_of

_PER_JOB_FIELDS = ("suspend", "managedBy", "runAfter", "concurrency", "progressPattern")


def read_default_policy(path: Path) -> RunPolicy:
    """Read a policy whose fields are at the top level, or under `runPolicy` or `spec.runPolicy`."""
    parser = Parser()
    try:
        documents = [
            each for each in parser.documents(text_of(str(path))) if each.value is not None
        ]
    except UnreadableError as error:
        raise ManifestError([error.in_file(str(path))]) from None
    if len(documents) > 1:
        raise ManifestError([f"{path}:{documents[1].line}: there can be only one policy"])
    if not documents:
        return RunPolicy()
    node = documents[0]
    for wrapper in ("spec", "runPolicy"):
        if isinstance(node.value, dict) and list(node.value) == [wrapper]:
            node = node.value[wrapper]
    if not isinstance(node.value, dict | None):
        raise ManifestError([f"{path}:{node.line}: a policy is a mapping, such as backoffLimit: 3"])

    fields, problems = conform(node.plain() or {}, schema_of(RunPolicy), ())
    problems += (
        Problem((name,), "is for each job to set") for name in _PER_JOB_FIELDS if name in fields
    )
    found = sorted(
        [*parser.complaints, *((node.line_of(p.path), p) for p in problems)],
        key=lambda each: each[0],
    )
    if found:
        raise ManifestError(f"{path}:{line}: {problem}" for line, problem in found)
    return msgspec.convert(fields, RunPolicy)
