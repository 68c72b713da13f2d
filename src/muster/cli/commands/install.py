"""`muster install` and `muster manifests`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.files import Output
from muster.cli.arguments.operator_args import changed_args, without_flags, without_variables
from muster.cli.arguments.operator_flags import Registry
from muster.cli.arguments.parameters import (
    NOT_BLANK,
    NamespaceFlag,
    OperatorFlags,
    Switch,
)
from muster.cli.commands.operator import flags_of
from muster.cli.errors import UsageError
from muster.cli.output.manifests import print_objects
from muster.cli.output.steps import print_list, take_steps
from muster.cli.output.terminal import printable, warn

if TYPE_CHECKING:
    from muster.install.kind_choice import Kinds
    from muster.install.objects import Installation
    from muster.kube.client import Client


@Parameter(name="*", group="Installation", show_default=False, negative_none=())
@dataclass(frozen=True, kw_only=True)
class Choices:
    crds: Switch = False
    """Only the CustomResourceDefinitions."""
    image: Annotated[str, NOT_BLANK] = ""
    """The operator's image, built from the Dockerfile."""
    kinds: Annotated[tuple[str, ...], Parameter(negative=(), metavar="KIND,...")] = ()
    """The kinds to install, such as PyTorchJob,BatchJob, or all. The others are left alone."""
    single_namespace: bool | None = None
    """Run only the jobs of the operator's own namespace, with rights in it alone."""
    replicas: Annotated[int | None, Parameter(validator=Number(gte=0))] = None
    """How many operators. One leads, and the others stand by. A new installation has 2."""
    monitoring: bool | None = None
    """Add a ServiceMonitor and alert rules, for the Prometheus Operator."""
    init_image_registry: Annotated[Registry, NOT_BLANK] = ""
    """A mirror of Docker Hub, for the images of the init containers that Muster adds to pods."""
    arg: OperatorFlags = ()
    """A flag for the operator, such as --arg=--gang-scheduler-name=volcano. May be repeated."""

    def applied_to(
        self, current: "Installation", remove_args: Sequence[str] = ()
    ) -> "Installation":
        """The installation with the choices that were given, and all its others as they were."""
        single = self.single_namespace
        installation = replace(
            current,
            image=self.image or current.image,
            watched=current.watched if single is None else current.namespace if single else "",
            args=self._args(current.args, remove_args),
            replicas=current.replicas if self.replicas is None else self.replicas,
            monitoring=current.monitoring if self.monitoring is None else self.monitoring,
            supervises=current.supervises or bool(self.image),
        )
        flags = flags_of(["--leader-elect", *without_variables(installation.args)])
        if not flags.leader_elect and installation.replicas > 1:
            raise UsageError("without leader election there can be only one replica")
        return installation

    def _args(self, current: Sequence[str], remove: Sequence[str]) -> list[str]:
        """Some choices are stored as the operator's flags. A new choice replaces the old flag."""
        from muster.install.kind_choice import FLAG, kinds_flags

        args, chosen = changed_args(current, (), remove), []
        if kinds := self.chosen_kinds():
            # An earlier --enable-scheme would keep the operator from running some of these kinds.
            args = without_flags(args, "--enable-scheme")
            chosen += kinds_flags(kinds)
            args = args if kinds_flags(kinds) else without_flags(args, FLAG)
        if self.init_image_registry:
            chosen.append(f"--init-image-registry={self.init_image_registry}")
        return changed_args(args, [*chosen, *self.arg], ())

    def chosen_kinds(self) -> "Kinds":
        """The kinds that --kinds names, or none if it was not given."""
        from muster.install.kind_choice import parse_kinds

        try:
            return parse_kinds(",".join(self.kinds)) if self.kinds else ()
        except ValueError as error:
            raise UsageError(f"--kinds: {error}") from None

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

    installation = choices.applied_to(Installation(choices.home(namespace)))
    if not choices.crds:
        _warn_of_image(installation)
    rest = [] if choices.crds else objects(installation)
    print_objects([*crds(installation.kinds), *rest], output)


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
    muster install --kinds BatchJob,ScheduledJob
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
    from muster.client.views.forecast import forecast
    from muster.install import crd_steps, install_steps

    async def run(client: "Client") -> int:
        if choices.crds:
            if replace_training_operator:
                raise UsageError("--crds would start nothing in Training Operator's place")
            kinds = choices.chosen_kinds() or await _installed_kinds(client, cluster.namespace)
            await take_steps(await crd_steps.definitions(client, kinds), dry_run)
            return 0
        current = await _current(client, choices, cluster.namespace, replace_training_operator)
        installation = choices.applied_to(current, remove_arg)
        proposal = await install_steps.propose(client, installation, replace_training_operator)
        if dry_run or not proposal.blockers:
            await take_steps(proposal.steps, dry_run)
        if dry_run:
            names = [kind.name for kind in installation.kinds]
            print_list("Jobs:", await forecast(client, installation.watched or None, names))
        _warn_of_image(installation)
        for warning in proposal.warnings:
            warn(warning)
        for blocker in proposal.blockers:
            print(f"muster: {printable(blocker)}", file=sys.stderr)
        if not dry_run and not proposal.blockers:
            rollout = f"kubectl -n {installation.namespace} rollout status deployment/muster"
            print(f"\nTo wait for it: {rollout}")
        return 1 if proposal.blockers else 0

    with cluster.connect() as connected:
        return connected.call(run)


async def _current(
    client: "Client", choices: Choices, namespace: str, replacing: bool
) -> "Installation":
    """The installation that `install` is to change. For a first install, it has the defaults."""
    from muster.install import existing

    if not namespace and (home := await existing.home(client)):
        found = await existing.installation(client, home)
        # Only -n can say which namespace to narrow the installation to.
        narrowing = choices.single_namespace and not found.watched
        # A single-namespace installation is taken for a trial. It replaces Training Operator only
        # if a flag says what scope it should have.
        only_a_trial = replacing and found.watched and choices.single_namespace is None
        if not narrowing and not only_a_trial:
            return found
    return await existing.installation(client, choices.home(namespace))


async def _installed_kinds(client: "Client", namespace: str) -> "Kinds":
    from muster.install import existing
    from muster.install.kind_choice import EVERY_KIND
    from muster.kube.errors import ApiError

    try:
        return await existing.installed_kinds(client, namespace)
    except ApiError as error:
        if error.code != 403:
            raise
        warn("you may not list Deployments, so every kind is assumed; --kinds chooses fewer")
        return EVERY_KIND


def _warn_of_image(installation: "Installation") -> None:
    from muster.install.objects import UNPUBLISHED_IMAGE

    if installation.image == UNPUBLISHED_IMAGE:
        advice = "build the Dockerfile, push it, and pass --image"
        warn(f"no registry has the image {installation.image}; {advice}")
