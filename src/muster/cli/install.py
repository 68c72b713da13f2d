"""The commands that put Muster into a cluster, and take it out."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from muster.cli.connection import DEFAULT, Connection
from muster.cli.offline import Output, print_objects
from muster.cli.operator import flags_of
from muster.cli.parameters import Namespace, NamespaceFlag, Switch
from muster.cli.terminal import UsageError, printable, warn

if TYPE_CHECKING:
    from muster.install.objects import Installation
    from muster.install.steps import Step
    from muster.kube.client import Client


@Parameter(name="*", group="Installation")
@dataclass(frozen=True, kw_only=True)
class Choices:
    crds: Switch = False
    """Only the CustomResourceDefinitions."""
    image: str = ""
    """The operator's image, built from the Dockerfile."""
    single_namespace: Switch = False
    """Run only the jobs of the namespace that -n names, with rights in it alone."""
    replicas: Annotated[int, Parameter(validator=Number(gte=0))] = 2
    """How many operators. One leads, and the others stand by."""
    monitoring: Switch = False
    """Add a ServiceMonitor and alert rules, for the Prometheus Operator."""
    arg: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True, negative=())] = ()
    """A flag for the operator, such as --arg=--gang-scheduler-name=volcano. May be repeated."""

    def installation(self, namespace: str) -> "Installation":
        from muster.install.objects import NAMESPACE, UNPUBLISHED_IMAGE, Installation

        if self.single_namespace and not namespace:
            raise UsageError("--single-namespace needs -n")
        if not flags_of(["--leader-elect", *self.arg]).leader_elect and self.replicas > 1:
            raise UsageError("without leader election there can be only one replica")
        return Installation(
            namespace=namespace or NAMESPACE,
            image=self.image or UNPUBLISHED_IMAGE,
            watched=namespace if self.single_namespace else "",
            args=self.arg,
            replicas=self.replicas,
            monitoring=self.monitoring,
        )


USUAL = Choices()


def manifests(
    *,
    choices: Choices = USUAL,
    namespace: NamespaceFlag = "",
    output: Output = "yaml",
) -> None:
    """Print what a cluster needs in order to run Muster, for kubectl apply --server-side.

    Parameters
    ----------
    namespace
        The operator's. Default: muster-system.
    output
        The format to print.
    """
    from muster.install.crds import crds
    from muster.install.objects import objects

    it = choices.installation(namespace)
    if not choices.crds:
        _warn_of_image(it)
    print_objects(crds() if choices.crds else [*crds(), *objects(it)], output)


def install(
    *,
    choices: Choices = USUAL,
    dry_run: Switch = False,
    replace_training_operator: Switch = False,
    cluster: Connection = DEFAULT,
) -> int:
    """Install Muster, or upgrade it. It is safe to repeat. -n defaults to muster-system.

    muster install --image registry.example.org/muster:0.1.0
    muster install --replace-training-operator --dry-run

    Parameters
    ----------
    dry_run
        Only say what would change, and what would happen to each live job.
    replace_training_operator
        Scale Kubeflow's operator to zero, remove its webhooks, and carry its jobs on.
    """
    from muster.client.forecast import forecast
    from muster.install import installing

    async def run(client: "Client", it: "Installation") -> int:
        if choices.crds:
            if replace_training_operator:
                raise UsageError("--crds would start nothing in Training Operator's place")
            await _take(await installing.definitions(client), dry_run)
            return 0
        it = it if choices.image else await installing.with_current_image(client, it)
        proposal = await installing.propose(client, it, replace_training_operator)
        if dry_run or not proposal.refusals:
            await _take(proposal.steps, dry_run)
        if dry_run:
            _list("Jobs:", await forecast(client, it.watched or None))
        _warn_of_image(it)
        for warning in proposal.warnings:
            warn(warning)
        for refusal in proposal.refusals:
            print(f"muster: {printable(refusal)}", file=sys.stderr)
        if not dry_run and not proposal.refusals:
            print(f"\nTo wait for it: kubectl -n {it.namespace} rollout status deployment/muster")
        return 1 if proposal.refusals else 0

    it = choices.installation(cluster.namespace)
    with cluster.connect() as connected:
        return connected.call(run, it)


def uninstall(*, dry_run: Switch = False, cluster: Connection = DEFAULT) -> None:
    """Remove the operator and release its finalizers. Jobs, pods and CRDs stay.

    -n defaults to muster-system.

    Parameters
    ----------
    dry_run
        Only say what would be removed, and which jobs rely on Muster.
    """
    from muster.install import leaving
    from muster.install.objects import NAMESPACE

    async def run(client: "Client") -> None:
        steps, watched = await leaving.removal(client, cluster.namespace or NAMESPACE)
        await _take(steps, dry_run)
        await _leave(client, watched, dry_run)

    with cluster.connect() as connected:
        connected.call(run)


def release(*, after_operator_in: Namespace = "", cluster: Connection = DEFAULT) -> None:
    """Take Muster's finalizer off pods and jobs, when the operator is gone and they are stuck.

    In every namespace, unless -n names one. A deleted pod's result is then lost.

    Parameters
    ----------
    after_operator_in
        First wait for the operator's pods in this namespace to stop.
    """
    from muster.install.objects import OPERATOR
    from muster.install.steps import until_no_pod_runs

    async def run(client: "Client") -> None:
        if after_operator_in:
            await until_no_pod_runs(client, after_operator_in, OPERATOR)
        await _leave(client, cluster.namespace, dry_run=False)

    with cluster.connect() as connected:
        connected.call(run)


async def _leave(client: "Client", namespace: str, dry_run: bool) -> None:
    from muster.install import leaving

    if not dry_run:
        print(f"{'release':<9} {await leaving.release(client, namespace)} pods and jobs")
    _list("These rely on Muster:", await leaving.reliant_jobs(client, namespace))


async def _take(steps: Sequence["Step"], dry_run: bool) -> None:
    if dry_run:
        print("A dry run. This is what would be done:")
    for step in steps:
        print(printable(str(step)), flush=True)
        if step.do and not dry_run:
            await step.do()


def _list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"\n{heading}", *(f"  {printable(line)}" for line in lines), sep="\n")


def _warn_of_image(it: "Installation") -> None:
    from muster.install.objects import UNPUBLISHED_IMAGE

    if it.image == UNPUBLISHED_IMAGE:
        advice = "build the Dockerfile, push it, and pass --image"
        warn(f"no registry has the image {it.image}; {advice}")
