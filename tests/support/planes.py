"""Control planes for tests. Most share one; some may not do what they do to it."""

from muster.install.objects import Installation, cluster_rbac
from muster.kube.resources import CRDS, Resource
from muster.local.control_plane import control_plane


def own_plane(folder, definitions, controllers=()):
    """With these CRDs, and the operator's role."""
    objects = [(CRDS, each) for each in definitions]
    for body in cluster_rbac(Installation())[:2]:
        kind = body["kind"]
        objects.append((Resource(body["apiVersion"], kind, f"{kind.lower()}s", False), body))
    return control_plane(folder, scheduler=False, objects=objects, controllers=controllers)
