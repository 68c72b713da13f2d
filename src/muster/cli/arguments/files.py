"""The arguments that name manifest files and the format of printed objects."""

from collections.abc import Sequence
from typing import Annotated, Literal

from cyclopts import Parameter

from muster.cli.errors import UsageError


def _not_an_option(_: object, given: str | Sequence[str]) -> None:
    for each in [given] if isinstance(given, str) else given:
        if each == "-f":
            raise UsageError("name the files without -f")
        if each.startswith("-") and each != "-":
            raise UsageError(f"{each} is not an option of this command; see --help")


# Without `allow_leading_hyphen`, `-` would be an unknown option.
File = Annotated[str, Parameter(allow_leading_hyphen=True, validator=_not_an_option)]
Output = Annotated[Literal["yaml", "json"], Parameter(name=["--output", "-o"])]
