"""A supervised job under the real command, on the local node."""

import re

import pytest

from tests.support.command import muster, script, write
from tests.support.jobs import pytorch_job

# Each replica leaves a daemon that holds a lock. Once both have, one of them fails.
SCRIPT = """
exec 7>lock-$RANK; flock -n 7 && echo "attempt $MUSTER_ATTEMPT in $POD"
[ $MUSTER_ATTEMPT = 1 ] && exit
(setsid sleep 1000 &)
touch ready-$RANK
until [ $RANK = 1 ] && [ -e ready-0 ]; do sleep 0.05; done
exit 3
"""


@pytest.mark.parametrize("variables", [{}, {"MUSTER_NO_NAMESPACES": 1}], ids=["isolated", "shared"])
def test_a_supervised_group_restarts_in_its_pods(tmp_path, variables):
    uid = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}
    rank = script(SCRIPT, restart="OnFailure", env=[uid])
    policy = {"supervise": True, "restartScope": "Group", "backoffLimit": 1}
    job = pytorch_job(Master=rank, Worker=rank, **policy)
    run = muster("run", write(tmp_path / "job.yaml", job), cwd=tmp_path, **variables)

    assert run.status == 0
    assert "retries: 1 charged, 0 free" in run.summary
    assert re.search(r"time: .*running .*; goodput \d", run.summary)
    first, marker, second = run.lines_of("master-0")
    assert (marker, second) == ("muster: attempt 1 starts", first.replace("attempt 0", "attempt 1"))
