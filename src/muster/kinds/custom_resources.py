"""Every kind for which Muster has a CRD: the kinds of job, and ScheduledJob, which creates jobs."""

from muster.kinds.registry import KINDS
from muster.kinds.scheduled.spec import SCHEDULED
from muster.model.kind import CustomResource

CUSTOM_RESOURCES: dict[str, CustomResource] = {**KINDS, SCHEDULED.name: SCHEDULED}
