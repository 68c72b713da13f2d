"""Every kind of job that Muster runs."""

from typing import Any

from muster.kinds.batch import BATCH
from muster.kinds.jax import JAX
from muster.kinds.mpi import MPI
from muster.kinds.mxnet import MXNET
from muster.kinds.paddle import PADDLE
from muster.kinds.pytorch import PYTORCH
from muster.kinds.tensorflow import TENSORFLOW
from muster.kinds.xgboost import XGBOOST
from muster.model.kind import Kind

_ALL: list[Kind[Any]] = [TENSORFLOW, PYTORCH, XGBOOST, JAX, PADDLE, MPI, MXNET, BATCH]

KINDS = {kind.name: kind for kind in _ALL}

API_VERSIONS = {name: kind.api_version for name, kind in KINDS.items()} | {"Job": "batch/v1"}
"""The kinds that a schedule may create. Any other would lend its author the operator's RBAC."""
