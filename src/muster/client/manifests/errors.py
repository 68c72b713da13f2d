"""The errors of reading manifest files."""

from collections.abc import Iterable


class ManifestError(Exception):
    """Every problem, one to a line, as in `job.yaml:14: spec.runPolicy.suspend must be ...`."""

    def __init__(self, errors: Iterable[str]) -> None:
        self.errors = list(errors)
        super().__init__("\n".join(self.errors))


class UnreadableError(Exception):
    """A file cannot be read past this line, or at all."""

    def __init__(self, complaint: str, line: int | None = None) -> None:
        super().__init__(complaint)
        self.line = line

    def in_file(self, name: str) -> str:
        return f"{name}:{self.line}: {self}" if self.line else f"{name}: {self}"
