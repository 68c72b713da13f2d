"""Which of the two modes a job runs in."""

from collections.abc import Sequence
from typing import Any

from muster.api.status import Tracking
from muster.model.job import Job
from muster.plan.modes.mode import Mode
from muster.plan.modes.pool import PoolMode
from muster.plan.modes.ranks import RankMode
from muster.plan.state.members import Member


def mode_of(job: Job[Any], tracking: Tracking, members: Sequence[Member] = ()) -> Mode:
    if job.pool:
        return PoolMode(job, job.pool, tracking, members)
    return RankMode(job, tracking, members)
