"""The objects that a job would be given, without a cluster."""

from typing import Any

from muster.api.fields import Json
from muster.api.status import Tracking
from muster.model.job import Job
from muster.plan.modes import finishing
from muster.plan.modes.choice import mode_of
from muster.plan.objects import extra_objects
from muster.plan.objects.pods import PodHistory, build_pod
from muster.plan.objects.services import build_service, service_name


def render(job: Job[Any]) -> list[Json]:
    """All that a valid job owns once every replica runs, in the order in which it is created."""
    replicas = [replica for role in job.populated_roles for replica in job.replicas(role.name)]
    if not finishing.has_fixed_size(job):
        del replicas[job.width :]
    objects = [
        extra.body for extra in extra_objects.wanted(mode_of(job, Tracking()), replicas, None)
    ]
    named: set[str | None] = {None}
    for replica in replicas:
        if (name := service_name(job, replica)) not in named:
            named.add(name)
            objects.append(build_service(job, replica))
        objects.append(build_pod(job, replica, PodHistory()))
    return objects
