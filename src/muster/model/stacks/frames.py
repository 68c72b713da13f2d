"""What a stack says: which frame is the program's own, and whether it waits for other ranks."""

import re
from collections.abc import Sequence
from itertools import takewhile

from muster.api.stacks import Frame

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
_STANDARD = re.compile(r".*/lib(?:64)?/python3\.\d+t?/|<frozen |.*/sitecustomize\.py$")
_ENTRY_POINT = re.compile(r".*/bin/[^/.]+$")
# A framework may be installed anywhere, and a user's own folder may have its name.
_FRAMEWORK = re.compile(
    r"(?:^|/)(torch/(?:_\w+|amp|autograd|cuda|distributed|multiprocessing|nn|optim|utils)[/.]"
    r"|jax/(?:_src|experimental)/|tensorflow/python/|keras/src/"
    r"|xgboost/(?:collective|core|tracker|training)\.py)"
)
_WAITS = re.compile(
    r"(?:^|/)(?:torch/(?:distributed/(?!checkpoint/)|nn/parallel/|autograd/|cuda/)"
    r"|jax/(?:experimental/multihost_utils|_src/(?:array|distributed|interpreters/pxla))\.py"
    r"|tensorflow/python/(?:distribute/|eager/(?:context|execute)\.py|training/server_lib\.py)"
    r"|xgboost/(?:collective|core|tracker)\.py|horovod/|deepspeed/comm/|paddle/distributed/)"
)


def location_in(frames: Sequence[Frame]) -> Frame | None:
    """The innermost frame of the program's own code, which may be an installed package."""
    candidates = [
        each
        for each in frames
        if not (_is_standard(each) or _FRAMEWORK.search(each.file) or _ENTRY_POINT.match(each.file))
    ]
    own = (each for each in candidates if not _INSTALLED.match(each.file))
    return next(own, None) or next(iter(candidates or frames), None)


def waits_for_peers(frames: Sequence[Frame]) -> bool:
    """Outer frames do not count, because frameworks call back into the program."""
    inner = (each for each in frames if not _is_standard(each))
    return any(_WAITS.search(each.file) for each in takewhile(_is_library, inner))


def describe(frame: Frame) -> str:
    """`train.py:31 in load_batch`"""
    return f"{short_path(frame)}:{frame.line} in {frame.function}"


def short_path(frame: Frame) -> str:
    """A library's file is named from its package on, and the program's own with one folder."""
    if found := _INSTALLED.match(frame.file):
        return frame.file[found.end() :]
    if found := _FRAMEWORK.search(frame.file):
        return frame.file[found.start(1) :]
    if (found := _STANDARD.match(frame.file)) and found[0].endswith("/"):
        return frame.file[found.end() :]
    return "/".join(frame.file.removeprefix("/").split("/")[-2:])


def _is_standard(frame: Frame) -> bool:
    return bool(_STANDARD.match(frame.file)) and not _INSTALLED.match(frame.file)


def _is_library(frame: Frame) -> bool:
    return bool(_INSTALLED.match(frame.file) or _FRAMEWORK.search(frame.file))
