"""Kueue's kinds, and the ways in which it can be configured."""

from dataclasses import dataclass

from muster.kube.resources import Resource

GROUP = "kueue.x-k8s.io"
KUBEFLOW_KINDS = ("JAXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob")
"""The kinds that Muster runs, and for which Kueue has an integration of its own."""
PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False)


@dataclass(frozen=True)
class Setup:
    integrations: tuple = ()
    """The kinds whose integration is switched on."""
    external_frameworks: tuple = ()
    """The kinds in the setting `integrations.externalFrameworks`."""
    version: str = "v1beta2"
    """The only version of Kueue's API that Muster is offered."""
    admission_gates: bool = True
    """The feature gate AdmissionGatedBy."""
    pods_ready_seconds: int = 1800
    requeue_seconds: int = 60
    """How long a Workload waits after an eviction for lack of `PodsReady`."""


AS_SHIPPED = Setup()
INTEGRATIONS_ON = Setup(integrations=KUBEFLOW_KINDS)


def resources(version="v1beta2"):
    """Return Kueue's resources by kind."""
    plurals = {
        "Workload": "workloads",
        "LocalQueue": "localqueues",
        "ClusterQueue": "clusterqueues",
        "ResourceFlavor": "resourceflavors",
        "WorkloadPriorityClass": "workloadpriorityclasses",
        "AdmissionCheck": "admissionchecks",
        "Topology": "topologies",
    }
    return {
        kind: Resource(f"{GROUP}/{version}", kind, plural, kind in ("Workload", "LocalQueue"))
        for kind, plural in plurals.items()
    }
