"""What the specs of all kinds of job share."""

from typing import Annotated, Literal

from msgspec import Meta, field, structs

from muster.api.fields import MOST_ROLES, Fields, Json, Size, doc, kubernetes
from muster.api.policy import MovablePolicy, RunPolicy

RestartPolicy = Literal["Always", "OnFailure", "Never", "ExitCode"]


class ReplicaSpec(Fields):
    replicas: Annotated[
        Size | None,
        doc("How many pods this role has. Default: 1, but 0 for an MPIJob's workers."),
    ] = None
    restart_policy: Annotated[
        Literal[RestartPolicy, ""] | None,  # Go clients, and Helm templates, write "" for unset.
        doc(
            "When a failed replica runs again. ExitCode retries codes of 128 and above. "
            "Default: OnFailure for PyTorchJob and PaddleJob, Never for the other kinds."
        ),
    ] = None
    template: Annotated[
        Json,
        kubernetes("PodTemplateSpec"),
        doc("The pod of each replica. An edit reaches only pods that are created later."),
    ] = {}


ReplicaSpecs = Annotated[
    dict[str, ReplicaSpec],
    Meta(max_length=MOST_ROLES),
    doc("The job's roles, by name.", required=True),
]


class RunSpec(MovablePolicy):
    """The base of every kind's spec. Its methods translate the spec into the engine's terms."""

    run_policy: Annotated[
        # The Kubeflow SDK cannot read a job that has no runPolicy.
        RunPolicy, doc("How the job is retried, limited and cleaned up.", default={})
    ] = field(default_factory=RunPolicy)

    def replica_specs(self) -> dict[str, ReplicaSpec]:
        raise NotImplementedError

    def kubelet_may_retry(self) -> bool:
        return True

    def policy(self) -> RunPolicy:
        return filled(self.run_policy, self, MovablePolicy.__struct_fields__)


class JobSpec(RunSpec):
    """Each training kind extends this, and gives `roles` the name that its manifests use."""

    roles: ReplicaSpecs = {}

    def replica_specs(self) -> dict[str, ReplicaSpec]:
        return self.roles


def filled(policy: RunPolicy, source: MovablePolicy, names: tuple[str, ...]) -> RunPolicy:
    """Return `policy` with each of the named fields that it leaves unset taken from `source`."""
    unset = {name: getattr(source, name) for name in names if getattr(policy, name) is None}
    return structs.replace(policy, **unset)
