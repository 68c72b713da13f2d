"""From a batch/v1 Job to a BatchJob."""

from copy import deepcopy

from muster.api.fields import Json
from muster.model.versions import Predecessor

NAME_LABELS = ("job-name", "batch.kubernetes.io/job-name")
_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


def from_job(body: Json) -> Json:
    """Drop the selector and labels that the API server generated, which refer to the old Job."""
    body = deepcopy(body)
    spec = body.get("spec")
    if not isinstance(spec, dict):
        return body
    if spec.get("managedBy") == "kubernetes.io/job-controller":
        del spec["managedBy"]
    if not spec.get("manualSelector"):
        spec.pop("manualSelector", None)
        spec.pop("selector", None)
        for holder in (body, spec.get("template")):
            _drop_generated_labels(holder)
    return body


def _drop_generated_labels(holder: object) -> None:
    match holder:
        case {"metadata": {"labels": dict(labels)} as metadata} if labels.keys() & _UID_LABELS:
            for key in (*NAME_LABELS, *_UID_LABELS):
                labels.pop(key, None)
            if not labels:
                del metadata["labels"]


JOB = Predecessor("batch/v1", "Job", from_job)
