"""`logs --attempt` numbers a job's failures without gaps, however the job ended."""

import asyncio

import msgspec
import pytest

from muster.api.objects import StoredJob
from muster.api.settings import Settings
from muster.client.logs.snapshot import saved
from muster.kinds.registry import KINDS
from muster.model.reading import read_job
from tests.support.jobs import batch_job, role, tf_job

INDEXED = {"completionMode": "Indexed", "completions": 1}
ENDINGS = {
    "ReplicaFailed": batch_job(backoffLimitPerIndex=1, **INDEXED),
    "BackoffLimitExceeded": batch_job(backoffLimit=1, **INDEXED),
    "DeadlineExceeded": tf_job(Worker=role(1, "ExitCode"), activeDeadlineSeconds=500),
}


class NoConfigMaps:
    async def get(self, *_):
        return None


@pytest.mark.parametrize("reason", ENDINGS)
def test_two_failures_are_attempts_0_and_1(paper, reason):
    job = paper.submit(ENDINGS[reason])
    for words in ("first", "second"):
        paper.run_all(job)
        (name,) = job.pods(phase="Running")
        paper.exit(job.pod(name), code=137, log=words)
    paper.pass_time(600)
    assert job.state == ("Failed", reason)

    stored = msgspec.json.decode(msgspec.json.encode(job.stored), type=StoredJob)
    read = read_job(KINDS[job.kind], stored, Settings())
    logs = [asyncio.run(saved(NoConfigMaps(), read, attempt)) for attempt in (0, 1)]
    assert [line.text for (line,) in logs] == ["first", "second"]
