"""Control planes for tests. Most tests share one, and those that would damage it get their own."""

from muster.install.objects import Installation, cluster_rbac
from muster.kube.resources import CRDS, Resource
from muster.local.control_plane import control_plane


def own_plane(folder, definitions, controllers=()):
    """Start a control plane that has these CRDs, and the operator's ClusterRole and binding."""
    objects = [(CRDS, each) for each in definitions]
    for body in cluster_rbac(Installation())[:2]:
        kind = body["kind"]
        objects.append((Resource(body["apiVersion"], kind, f"{kind.lower()}s", False), body))
    return control_plane(folder, scheduler=False, objects=objects, controllers=controllers)
