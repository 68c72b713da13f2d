"""Which pods could take each other's room."""

import pytest

from muster.model.node_needs import MOST_TERMS, NodeNeeds

GPU, TPU = "nvidia.com/gpu", "google.com/tpu"


def asks(*names, amount=1):
    return {"containers": [{"resources": {"limits": dict.fromkeys(names, amount)}}]}


def selects(**labels):
    return {"nodeSelector": labels}


def requires(*terms, match="matchExpressions"):
    """Each term is an operator and its values, for the label `pool`."""
    entries = [{match: [{"key": "pool", "operator": t[0], "values": t[1:]}]} for t in terms]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": entries}}
    return {"affinity": {"nodeAffinity": required}}


@pytest.mark.parametrize(
    ("one", "other", "compete"),
    [
        ({}, {}, True),
        ({}, asks(GPU), True),
        (asks("cpu"), asks("cpu", GPU), True),
        (asks("cpu"), asks(GPU), False),
        (asks("cpu", TPU), asks("cpu", GPU), False),
        (asks(TPU, GPU), asks(GPU), True),
        (asks(TPU, amount="0"), asks(GPU), True),
        ({"initContainers": asks(TPU)["containers"]}, asks(GPU), False),
        (selects(pool="a"), selects(pool="a"), True),
        (selects(pool="a"), selects(pool="b"), False),
        (selects(pool="a"), selects(zone="b"), True),
        (selects(pool="a"), requires(["In", "a", "b"]), True),
        (selects(pool="a"), requires(["In", "b", "c"]), False),
        (selects(pool="a"), requires(["In", "b"], ["In", "a"]), True),
        (selects(pool="a"), requires(["NotIn", "a"]), False),
        (selects(pool="a"), requires(["DoesNotExist"]), False),
        (selects(pool="a"), requires(["Exists"]), True),
        (requires(["Gt", "1"]), requires(["DoesNotExist"]), False),
        (requires(["NotIn", "a"]), requires(["DoesNotExist"]), True),
        (*(requires(["In", node], match="matchFields") for node in "ab"), False),
        (selects(pool="a"), requires(*[["In", "b"]] * (MOST_TERMS + 1)), True),
        (asks(TPU, amount="lots"), asks(GPU), True),
        ({"nodeSelector": "a"}, selects(pool="a"), True),
    ],
)
def test_pods_compete_unless_their_selectors_or_resources_rule_that_out(one, other, compete):
    one, other = NodeNeeds.of(one, {}), NodeNeeds.of(other, {})
    assert one.competes_with(other) == other.competes_with(one) == compete
