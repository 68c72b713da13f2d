"""`muster uninstall` and `muster release`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.parameters import Namespace, OperatorFlags, Switch
from muster.cli.output.steps import print_list, take_steps

if TYPE_CHECKING:
    from muster.install.deployments import Scope
    from muster.kube.client import Client


def uninstall(*, dry_run: Switch = False, cluster: Connection = DEFAULT) -> None:
    """Remove the operator and release its finalizers. Jobs, pods and CRDs stay.

    -n defaults to muster-system.

    Parameters
    ----------
    dry_run
        Only say what would be removed, and which jobs rely on Muster.
    """
    from muster.install import uninstall_steps
    from muster.install.objects import NAMESPACE

    async def run(client: "Client") -> None:
        namespace = cluster.namespace or NAMESPACE
        steps, scope = await uninstall_steps.removal(client, namespace)
        await take_steps(steps, dry_run)
        await _release_and_report(client, scope, dry_run)

    with cluster.connect() as connected:
        connected.call(run)


def release(
    *,
    after_operator_in: Namespace = "",
    operator_arg: OperatorFlags = (),
    cluster: Connection = DEFAULT,
) -> None:
    """Take Muster's finalizer off pods and jobs, when the operator is gone and they are stuck.

    In every namespace, unless -n names one. A deleted pod's result is then lost, so the pods of
    an operator that is still installed and has replicas are left alone.

    Parameters
    ----------
    after_operator_in
        First wait for the operator's pods in this namespace to stop.
    operator_arg
        A flag that the operator had. Only the namespace and kinds that it ran are released.
    """
    from muster.install.deployments import scope_of
    from muster.install.objects import OPERATOR
    from muster.install.steps import until_no_pod_runs

    async def run(client: "Client") -> None:
        if after_operator_in:
            await until_no_pod_runs(client, after_operator_in, OPERATOR)
        scope = scope_of(operator_arg)
        scope = replace(scope, namespace=cluster.namespace or scope.namespace)
        await _release_and_report(client, scope, dry_run=False)

    with cluster.connect() as connected:
        connected.call(run)


async def _release_and_report(client: "Client", scope: "Scope", dry_run: bool) -> None:
    from muster.install import finalizers, uninstall_steps

    if not dry_run:
        released = await finalizers.release(
            client, scope, await finalizers.running_operators(client)
        )
        print(f"{'release':<9} {released.count} pods and jobs")
        for operator, count in released.spared.items():
            remedy = "scale it to 0 first if they are stuck"
            print(f"{'leave':<9} {count} pods and jobs that {operator} runs; {remedy}")
    print_list("These rely on Muster:", await uninstall_steps.jobs_needing_muster(client, scope))
