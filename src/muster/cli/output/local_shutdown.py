"""Messages for the shutdown of a local cluster, when standard output may already be closed."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from muster.cli.output.terminal import printable

if TYPE_CHECKING:
    from muster.local.storage.kept_claims import KeptClaim


def say(text: str) -> None:
    """Print a line, on standard error if standard output is closed, as under `| head`."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            print(printable(text), file=stream, flush=True)
            return


def print_kept_claims(claims: Sequence["KeptClaim"]) -> None:
    for claim in claims:
        say(str(claim))
        mount = shlex.quote(f"{claim.name or 'CLAIM'}={claim.folder}")
        if not claim.problem:
            say(f"  To use them in another run: --mount {mount}")
