"""The commands that put Muster into a cluster, and take it out."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from muster.cli.connection import DEFAULT, Connection
from muster.cli.offline import Output, print_objects
from muster.cli.operator import flags_of
from muster.cli.operator_args import changed_args, without_variables
from muster.cli.parameters import NOT_BLANK, Namespace, NamespaceFlag, Switch
from muster.cli.terminal import UsageError, printable, warn

if TYPE_CHECKING:
    from muster.install.objects import Installation
    from muster.install.rivals import Reach
    from muster.install.steps import Step
    from muster.kube.client import Client


OperatorFlags = Annotated[
    tuple[str, ...], Parameter(allow_leading_hyphen=True, negative=(), show_default=False)
]


@Parameter(name="*", group="Installation", show_default=False, negative_none=())
@dataclass(frozen=True, kw_only=True)
class Choices:
    crds: Switch = False
    """Only the CustomResourceDefinitions."""
    image: Annotated[str, NOT_BLANK] = ""
    """The operator's image, built from the Dockerfile."""
    single_namespace: bool | None = None
    """Run only the jobs of the operator's own namespace, with rights in it alone."""
    replicas: Annotated[int | None, Parameter(validator=Number(gte=0))] = None
    """How many operators. One leads, and the others stand by. A new installation has 2."""
    monitoring: bool | None = None
    """Add a ServiceMonitor and alert rules, for the Prometheus Operator."""
    arg: OperatorFlags = ()
    """A flag for the operator, such as --arg=--gang-scheduler-name=volcano. May be repeated."""

    def applied_to(
        self, current: "Installation", remove_args: Sequence[str] = ()
    ) -> "Installation":
        """The installation with the choices that were given, and all its others as they were."""
        single = self.single_namespace
        it = replace(
            current,
            image=self.image or current.image,
            watched=current.watched if single is None else current.namespace if single else "",
            args=changed_args(current.args, self.arg, remove_args),
            replicas=current.replicas if self.replicas is None else self.replicas,
            monitoring=current.monitoring if self.monitoring is None else self.monitoring,
        )
        flags = flags_of(["--leader-elect", *without_variables(it.args)])
        if not flags.leader_elect and it.replicas > 1:
            raise UsageError("without leader election there can be only one replica")
        return it

    def home(self, namespace: str) -> str:
        from muster.install.objects import NAMESPACE

        if self.single_namespace and not namespace:
            raise UsageError("--single-namespace needs -n")
        return namespace or NAMESPACE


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
    from muster.install.objects import Installation, objects

    it = choices.applied_to(Installation(choices.home(namespace)))
    if not choices.crds:
        _warn_of_image(it)
    print_objects(crds() if choices.crds else [*crds(), *objects(it)], output)


def install(
    *,
    choices: Choices = USUAL,
    remove_arg: OperatorFlags = (),
    dry_run: Switch = False,
    replace_training_operator: Switch = False,
    cluster: Connection = DEFAULT,
) -> int:
    """Install Muster, or upgrade it. It is safe to repeat.

    An upgrade keeps every choice that it is not told to change, and prints what changes.
    -n defaults to the namespace where Muster is installed, or else muster-system.

    muster install --image registry.example.org/muster:0.1.0
    muster install --replace-training-operator --dry-run

    Parameters
    ----------
    remove_arg
        Take a flag from the operator, as in --remove-arg=--gang-scheduler-name. May be repeated.
    dry_run
        Only say what would change, and what would happen to each live job.
    replace_training_operator
        Scale Kubeflow's operator to zero, remove its webhooks, and carry its jobs on.
    """
    from muster.client.forecast import forecast
    from muster.install import installing

    async def run(client: "Client") -> int:
        if choices.crds:
            if replace_training_operator:
                raise UsageError("--crds would start nothing in Training Operator's place")
            await _take(await installing.definitions(client), dry_run)
            return 0
        current = await _current(client, choices, cluster.namespace, replace_training_operator)
        it = choices.applied_to(current, remove_arg)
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

    with cluster.connect() as connected:
        return connected.call(run)


async def _current(
    client: "Client", choices: Choices, namespace: str, replacing: bool
) -> "Installation":
    """The installation that `install` is to change. For a first install, it has the defaults."""
    from muster.install import existing

    if not namespace and (home := await existing.home(client)):
        found = await existing.installation(client, home)
        narrowing = choices.single_namespace and not found.watched  # Only -n can say to where.
        # A trial in one namespace would replace nothing, unless it is told to leave its namespace.
        only_a_trial = replacing and found.watched and choices.single_namespace is None
        if not narrowing and not only_a_trial:
            return found
    return await existing.installation(client, choices.home(namespace))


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
        namespace = cluster.namespace or NAMESPACE
        steps, reach = await leaving.removal(client, namespace)
        await _take(steps, dry_run)
        await _leave(client, reach, dry_run)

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
    from muster.install.objects import OPERATOR
    from muster.install.rivals import reach_of
    from muster.install.steps import until_no_pod_runs

    async def run(client: "Client") -> None:
        if after_operator_in:
            await until_no_pod_runs(client, after_operator_in, OPERATOR)
        reach = reach_of(operator_arg)
        reach = replace(reach, namespace=cluster.namespace or reach.namespace)
        await _leave(client, reach, dry_run=False)

    with cluster.connect() as connected:
        connected.call(run)


async def _leave(client: "Client", reach: "Reach", dry_run: bool) -> None:
    from muster.install import leaving, releasing

    if not dry_run:
        released = await releasing.release(client, reach, await releasing.running_operators(client))
        print(f"{'release':<9} {released.count} pods and jobs")
        for operator, count in released.spared.items():
            remedy = "scale it to 0 first if they are stuck"
            print(f"{'leave':<9} {count} pods and jobs that {operator} runs; {remedy}")
    _list("These rely on Muster:", await leaving.reliant_jobs(client, reach))


async def _take(steps: Sequence["Step"], dry_run: bool) -> None:
    from muster.kube.errors import KubeError

    if dry_run:
        print("A dry run. This is what would be done:")
    for step in steps:
        print(printable(str(step)), flush=True)
        if step.do and not dry_run:
            try:
                await step.do()
            except KubeError as error:
                outcome = "The steps above that one were taken, and no later one"
                raise KubeError(f"{step.verb} {step.subject}: {error}\n{outcome}") from None


def _list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"\n{heading}", *(f"  {printable(line)}" for line in lines), sep="\n")


def _warn_of_image(it: "Installation") -> None:
    from muster.install.objects import UNPUBLISHED_IMAGE

    if it.image == UNPUBLISHED_IMAGE:
        advice = "build the Dockerfile, push it, and pass --image"
        warn(f"no registry has the image {it.image}; {advice}")
