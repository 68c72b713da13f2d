"""What an admission adds to each of a job's new pods. The job's own spec is never rewritten."""

from collections.abc import Mapping
from functools import partial

from muster.api import kueue, labels
from muster.api.fields import Json
from muster.model.validation import LONGEST_NAME
from muster.plan.draft import Builder, Draft
from muster.plan.observed import Ref


def with_admission(draft: Draft, ref: Ref, build: Builder) -> Builder:
    """Kueue's own integration has put the same into the templates of the jobs that it handles."""
    if ref[0] != "Pod" or draft.tracking.queued_by != "Muster":
        return build
    assert draft.workload, "gates/admission.py lets no pod through without one"
    return partial(_build_pod, build, draft.workload, draft.observed.kueue.flavors)


def _build_pod(
    build: Builder, workload: kueue.Workload, flavors: Mapping[str, kueue.ResourceFlavor]
) -> Json:
    pod = build()
    pod_set = pod["metadata"]["labels"][labels.REPLICA_TYPE]
    admission, assignment = workload.status.admission, workload.assignment(pod_set)
    assert admission
    assert assignment

    names = {
        kueue.POD_SET: pod_set,
        kueue.LOCAL_QUEUE: workload.spec.queue_name,
        kueue.CLUSTER_QUEUE: admission.cluster_queue,
    }
    metadata = pod["metadata"]
    metadata["labels"] |= {key: name for key, name in names.items() if len(name) <= LONGEST_NAME}
    metadata.setdefault("annotations", {})[kueue.WORKLOAD_NAME] = workload.metadata.name
    for name in sorted(set(assignment.flavors.values())):
        flavor = flavors[name].spec
        selector, tolerations = flavor.node_labels, flavor.tolerations
        _add(pod, kueue.PodSetUpdate(node_selector=selector, tolerations=tolerations))
    for check in workload.status.admission_checks:
        for update in check.pod_set_updates:
            if update.name == pod_set:
                _add(pod, update)
    if assignment.topology_assignment is not None:
        _leave_placement_to_kueue(pod)
    return pod


def _add(pod: Json, update: kueue.PodSetUpdate) -> None:
    metadata, spec = pod["metadata"], pod["spec"]
    # Muster finds its pods by its own labels and annotations, so the existing ones are kept.
    metadata["labels"] = update.labels | metadata["labels"]
    metadata["annotations"] = update.annotations | metadata["annotations"]
    if update.node_selector:
        spec["nodeSelector"] = spec.get("nodeSelector", {}) | update.node_selector
    for toleration in update.tolerations:
        if toleration not in spec.setdefault("tolerations", []):
            spec["tolerations"].append(toleration)


def _leave_placement_to_kueue(pod: Json) -> None:
    """Kueue gives each pod that has this gate a host, if the pod has a topology annotation."""
    gates, gate = pod["spec"].setdefault("schedulingGates", []), {"name": kueue.TOPOLOGY_GATE}
    if gate not in gates:
        gates.append(gate)
    annotations = pod["metadata"]["annotations"]
    if annotations.keys().isdisjoint(kueue.TOPOLOGY_LEVELS):
        annotations[kueue.UNCONSTRAINED_TOPOLOGY] = "true"
