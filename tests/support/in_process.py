"""The `muster` command in the test's own process, which is much quicker than starting one."""

import contextlib
import io
import sys
from dataclasses import dataclass
from unittest import mock

import pytest

from muster.cli.main import main


@dataclass
class Result:
    status: int
    text: str
    """Standard output and standard error together."""


def cli(*arguments):
    output = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["muster", *map(str, arguments)]),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return Result(stop.value.code, output.getvalue())
