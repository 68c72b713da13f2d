"""When a command that waits says what a job is waiting for."""

from muster.api.status import Status
from muster.client.views.waits import WaitNotices


def test_a_new_cause_is_reported_and_a_new_amount_is_not():
    said = []
    notices = WaitNotices(said.append)
    for reason, message in [
        ("WaitingForTurn", "in the group a"),
        ("WaitingForTurn", "in the group a"),
        ("Queued", "not looked at yet"),
        ("Queued", "3 more needed"),
        ("Queued", "1500m more needed"),
        ("Running", "all run"),
        ("Queued", "2 more needed"),
    ]:
        notices.update("j", Status(reason=reason, message=message))

    assert said == [
        "j WaitingForTurn: in the group a",
        "j Queued: not looked at yet",
        "j Queued: 3 more needed",
        "j Queued: 2 more needed",
    ]
