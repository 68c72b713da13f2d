"""The errors with which frameworks report that another rank has gone, or does not answer."""

import re
from collections.abc import Iterable

LONGEST_MESSAGE = 8000

_FRAMEWORK_TEXTS = (
    # Gloo
    "connection closed by peer",
    "connectfullmesh failed",
    "ms for recv operation",
    "ms for send operation",
    "application timeout caused pair closure",
    "failed to pass monitoredbarrier",
    # NCCL, and PyTorch's watchdog for it
    "ncclremoteerror",
    "remote process exit",
    "connection closed by remote peer",
    "collective operation timeout",
    "nccl communicator was aborted",
    "watchdog got stuck",
    "dump signal",
    # PyTorch's store and torchrun's rendezvous
    "distnetworkerror",
    "diststoreerror",
    "rendezvousconnectionerror",
    "rendezvoustimeouterror",
    "rendezvousclosederror",
    "timed out initializing process group",
    "from c10d key-value store",
    # TensorFlow, and the coordination service that it shares with JAX
    "collective ops is aborted by",
    "the error could be from a previous operation",
    "cluster check alive failed",
    "error reported from /job:",
    "error information from remote target /job:",
    "coordinationserviceerror",
    "coordination service",
    "jax distributed service detected fatal errors",
    "barrier timed out",
    # XGBoost
    "failed to connect to the tracker",
    "another worker is running into error",
    "src/collective/result.cc",
    # MPI
    "mpi_err_proc_failed",
    "mpi_err_proc_aborted",
    "lost communication with",
    "unable to reliably start one or more daemons",
    "horovod has been shut down",
    "horovodinternalerror",
)
# A download fails with these words too, so they count only inside a framework's collective code.
_NETWORK_TEXTS = (
    "connection reset",
    "connection refused",
    "connection closed",
    "connection was likely closed",
    "broken pipe",
    "socket closed",
    "timed out",
    "timeout",
    "no route to host",
    "failed to connect",
    "failed to recv",
    "read error",
    "poll error",
)
_COLLECTIVE_NAME = re.compile(r"gloo|nccl|c10d|tcpstore|rabit|collective|\bp?mpi_")
_COLLECTIVE_CODE = re.compile(
    r"torch/distributed/(?:distributed_c10d|rendezvous|elastic/(?:rendezvous|utils)|rpc)"
    r"|xgboost/(?:collective|tracker)|jax/_src/distributed"
)
_ALONE_AT_THE_BARRIER = re.compile(r"barrier: 1/\d++\.\nThe first task at the barrier: (\d++)")
_BROKEN_CONNECTION = re.compile(r"(?:BrokenPipe|ConnectionReset)Error(?:: \[Errno |$)|EOFError$")
_OWN_TEXTS = ("address already in use", "out of memory", "cuda error:")


def is_lost_peer(message: Iterable[str], innermost_frame: str = "") -> bool:
    text = "\n".join(message)[:LONGEST_MESSAGE].lower()
    # TensorFlow and JAX quote the error of the task that failed, which may have any words.
    if "/job:" not in text and any(each in text for each in _OWN_TEXTS):
        return False
    if any(each in text for each in _FRAMEWORK_TEXTS):
        return True
    if not any(each in text for each in _NETWORK_TEXTS):
        return False
    return bool(_COLLECTIVE_NAME.search(text) or _COLLECTIVE_CODE.search(innermost_frame))


def is_broken_connection(error: str) -> bool:
    """True if the error says only that the other end has gone, which may or may not be a rank."""
    return bool(_BROKEN_CONNECTION.match(error))


def left_first(log: str) -> bool:
    """True for the log of a JAX process that began to exit while all its peers were still at work.

    It waits for them at a barrier. When that times out, every process aborts with the same error.
    """
    first = _ALONE_AT_THE_BARRIER.search(log) if "Id: Shutdown::" in log else None
    if first is None:
        return False
    return "Failed to disconnect from" in log or f"[Gloo] Rank {first[1]} is connected" in log
