"""What pods ask of a cluster, added up as the scheduler would."""

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction

from muster import quantities
from muster.api.fields import Json
from muster.model.job import JobRole

Amounts = dict[str, Fraction]


def total_requests(roles: Iterable[JobRole], pods: int) -> dict[str, str]:
    """The requests of that many pods, taken from these roles in order."""
    total: Amounts = {}
    for role in roles:
        taken = min(role.count, pods)
        pods -= taken
        total = _add(total, {name: n * taken for name, n in pod_requests(role.pod_spec).items()})
    return {name: quantities.render(n, binary=_is_bytes(name)) for name, n in total.items() if n}


def quantities_as_text(written: Json) -> Json:
    """A CRD takes a quantity only as a whole number or a string, although a pod takes 0.5 too."""
    return {name: str(n) if isinstance(n, float) else n for name, n in written.items()}


def _is_bytes(resource: str) -> bool:
    return resource.startswith(("memory", "ephemeral-storage", "hugepages-"))


def pod_requests(spec: Json) -> Amounts:
    whole = spec.get("resources", {})
    requests = _amounts(whole.get("limits")) | _peak(spec) | _amounts(whole.get("requests"))
    return _add(requests, _amounts(spec.get("overhead")))


def _peak(spec: Json) -> Amounts:
    """Sidecars run beside all that starts after them. Other init containers run one at a time."""
    sidecars: Amounts = {}
    peaks = []
    for container in spec.get("initContainers", []):
        peaks.append(_add(sidecars, _requests(container)))
        if container.get("restartPolicy") == "Always":
            sidecars = peaks[-1]
    peaks.append(_add(sidecars, *map(_requests, spec.get("containers", []))))
    names = {name for peak in peaks for name in peak}
    return {name: max(peak.get(name, Fraction()) for peak in peaks) for name in sorted(names)}


def _requests(container: Json) -> Amounts:
    """A resource that has only a limit is requested at that limit."""
    resources = container.get("resources", {})
    return _amounts(resources.get("limits")) | _amounts(resources.get("requests"))


def _amounts(written: Json | None) -> Amounts:
    amounts = {}
    for name, quantity in (written or {}).items():
        with suppress(ValueError):  # The API server will say what is wrong, when it sees the pod.
            amounts[name] = quantities.parse(quantity)
    return amounts


def _add(*terms: Amounts) -> Amounts:
    total: Amounts = {}
    for term in terms:
        for name, amount in term.items():
            total[name] = total.get(name, Fraction()) + amount
    return total
