"""Pods and Services of the namespace `ns`, without a cluster."""

from muster.local.node.objects.metadata import Metadata, Owner
from muster.local.node.objects.pod import Pod, PodSpec
from muster.local.node.objects.service import Service, ServiceSpec
from muster.local.node.objects.status import PodStatus
from muster.local.node.sandboxes.names import Names


class Cache(list):
    def get(self, namespace, name):
        by_key = {(each.metadata.namespace, each.metadata.name): each for each in self}
        return by_key.get((namespace, name))


def pod(name, app="", namespace="ns", phase="", **spec):
    metadata = Metadata(name, namespace, labels={"app": app}, owner_references=[Owner("job")])
    return Pod(metadata, PodSpec(**spec), PodStatus(phase))


def names(*pods, services=()):
    """Each Service selects the pods whose `app` is its name."""
    made = (Service(Metadata(name, "ns"), ServiceSpec({"app": name})) for name in services)
    return Names(Cache(pods), Cache(made))
