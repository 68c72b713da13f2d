"""Jobs that cannot all run at once, on a local cluster with the real scheduler and no gangs."""

import time
from functools import partial

from bench.speed.testbed import NAMESPACE, RESOURCES, Testbed, at_once
from bench.speed.work import SUBMITTERS, Figures, Trial
from muster import quantities
from muster.api.fields import Json
from muster.kube.resources import NODES, PODS
from tests.support.ranks import meeting

# A job's three pods take 54% of the node, which leaves room for two pods of another.
POD_SHARE = 0.18
# The 20 jobs work for 30 s each, and a small trial's jobs are shorter too.
SECONDS_FOR_EACH_JOB = 1.5


async def yielding(trial: Trial, count: int) -> Figures:
    """Submit each job when the one before has ended, and then as many others all together."""
    testbed = trial.testbed
    await testbed.start(trial.contender)
    (node,) = await testbed.client.list_all(NODES, None)
    millicores = int(quantities.parse(node["status"]["allocatable"]["cpu"]) * 1000 * POD_SHARE)

    def jobs(stem: str) -> list[Json]:
        seconds = count * SECONDS_FOR_EACH_JOB
        return [meeting(f"{stem}-{n:02}", millicores, seconds) for n in range(count)]

    alone = sum([await _time_to_finish(testbed, [job]) for job in jobs("alone")])
    before = await testbed.creations(PODS)
    together = await _time_to_finish(testbed, jobs("together"))
    pods = await testbed.creations(PODS) - before
    return {"seconds": together, "seconds alone": alone, "pods": pods / count}


async def _time_to_finish(testbed: Testbed, jobs: list[Json]) -> float:
    began = time.monotonic()
    await at_once(testbed.posts(jobs), SUBMITTERS)
    for job in jobs:
        await testbed.until(partial(_has_succeeded, testbed, job), pause=0.1)
    return time.monotonic() - began


async def _has_succeeded(testbed: Testbed, job: Json) -> bool:
    name = job["metadata"]["name"]
    stored = await testbed.client.get(RESOURCES[job["kind"]], NAMESPACE, name)
    status = (stored or {}).get("status", {})
    if status.get("failures"):
        raise SystemExit(f"a pod of {name} has failed: {status['message']}")
    return bool(status.get("reason") == "Completed")
