"""Where the API server keeps each kind of object that a job involves."""

from muster.api.settings import Settings
from muster.kube.resources import CONFIG_MAPS, JOBS, PODS, SERVICE_ACCOUNTS, SERVICES, Resource
from muster.model.kind import CustomResource, Kind
from muster.plan.objects.pod_group import pod_group_version

_OWNED = (
    PODS,
    SERVICES,
    CONFIG_MAPS,
    SERVICE_ACCOUNTS,
    Resource("rbac.authorization.k8s.io/v1", "Role", "roles"),
    Resource("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings"),
    Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
)


def pod_groups(settings: Settings) -> Resource:
    return Resource(pod_group_version(settings.gang_scheduler), "PodGroup", "podgroups")


def owned_resources(kind: CustomResource, settings: Settings) -> list[Resource]:
    if not isinstance(kind, Kind):
        return [JOBS]
    for_supervisors = ["ConfigMap"] if settings.supervisor_url else []
    names = ("Pod", "Service", *kind.extra_kinds, *for_supervisors)
    gang = [pod_groups(settings)] if settings.gang_scheduler else []
    return [*(resource for resource in _OWNED if resource.kind in names), *gang]
