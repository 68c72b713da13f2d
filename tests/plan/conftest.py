"""In every story here, each gate is checked for leaving the draft as it found it."""

import msgspec
import pytest

from muster.plan.gates import order


def contents(draft):
    results = [
        (name, role.succeeded, role.failed, role.interrupted, role.incarnations.written())
        for name, role in draft.ledger._roles.items()
        if role.succeeded or role.failed or role.interrupted or role.incarnations.written()
    ]
    outputs = len(draft.actions), len(draft.events), len(draft.missing), draft._wake_time
    return msgspec.json.encode(draft.status), results, outputs, draft.confirm, draft.waiting


@pytest.fixture(autouse=True)
def _gates_change_nothing(monkeypatch):
    offenders = set()

    def watched(check):
        def gate(draft):
            before = contents(draft)
            wait = check(draft)
            if contents(draft) != before:
                offenders.add(check.__module__)
            return wait

        return gate

    monkeypatch.setattr(order, "GATES", [(stage, watched(check)) for stage, check in order.GATES])
    yield
    assert not offenders
