"""Each story here is told on paper and on the real API server, with Kueue in both its set-ups.

At its end, the whole history is checked for pods without quota and for quota without a use.
"""

import pytest

from tests.sharing.history import History
from tests.support.kueue.audit import QuotaAuditor
from tests.support.kueue.program import PROGRAM
from tests.support.kueue.setups import AS_SHIPPED, INTEGRATIONS_ON

SETUPS = {"as-shipped": AS_SHIPPED, "integrations-on": INTEGRATIONS_ON}
SLOW_FILES = ("test_admission", "test_eviction", "test_quota_in_use")
"""To save CI's time, these meet the integrations on the real server only with the real Kueue."""


# With this scope, pytest sorts a file's tests by set-up, and the real Kueue rarely has to restart.
@pytest.fixture(scope="module", params=SETUPS)
def kueue_setup(request):
    return SETUPS[request.param]


@pytest.fixture(params=["paper", "real"])
def world(request, kueue_setup):
    is_repeat = kueue_setup.integrations and request.path.stem in SLOW_FILES and not PROGRAM
    if request.param == "real" and is_repeat:
        pytest.skip("the stand-in's integration plays this story on paper")
    world, auditor = request.getfixturevalue(f"{request.param}_with_kueue"), QuotaAuditor(0)
    recording = History(world) if request.param == "real" else None
    yield world
    auditor.go_through(recording.finish() if recording else world.store.history)
    auditor.check_at_rest()


@pytest.fixture(params=["paper", "real"])
def world_before_kueue(request):
    return request.getfixturevalue(f"{request.param}_before_kueue")


@pytest.fixture
def kueue(world):
    return world.kueue
