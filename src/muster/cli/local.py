"""`muster local`: a cluster on this machine that stays."""

from typing import TYPE_CHECKING

from cyclopts import App

from muster.cli.parameters import Switch
from muster.cli.terminal import printable

if TYPE_CHECKING:
    from muster.local.cluster import Status

app = App(name="local", help="Keep a cluster on this machine, for use with kubectl.")


@app.command
def up() -> int:
    """Start the cluster, with the jobs that it had. Its kubeconfig's path is printed last.

    Pods run as processes, in this Python environment and folder.
    """
    import asyncio

    from muster.embedded import cluster_setup
    from muster.local import cluster

    return _show(asyncio.run(cluster.up(cluster_setup())))


@app.command
def status() -> int:
    """Say whether the cluster is up and well. Exits 1 if it is not."""
    import asyncio

    from muster.local import cluster

    return _show(asyncio.run(cluster.status()))


@app.command
def down(*, erase: Switch = False) -> None:
    """Stop the cluster and its pods.

    Parameters
    ----------
    erase
        Also delete its jobs, logs and volumes.
    """
    import asyncio

    from muster.local import cluster

    asyncio.run(cluster.down(erase=erase))
    print("The local cluster is erased." if erase else "The local cluster is down.")


def _show(found: "Status") -> int:
    if found.state != "up" or found.programs is None:
        states = {"changing": "starting or stopping", "absent": "not there", "down": "down"}
        print(f"The local cluster is {states[found.state]}; `muster local up` starts it.")
        return 1
    print(f"The local cluster is up. Pods run in {printable(str(found.workdir))}.")
    for line in [*found.notices.values(), *found.problems.values()]:
        print(printable(line))
    print(f"If you have no kubectl, there is one in {found.programs}. Set KUBECONFIG to:")
    print(found.kubeconfig)
    return 1 if found.problems else 0
