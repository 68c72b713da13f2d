"""What progress costs when many jobs report it every second."""

import asyncio
import resource
import time
from functools import partial
from itertools import pairwise

import msgspec

from bench.speed import jobs
from bench.speed.played_supervisors import PlayedSupervisor
from bench.speed.supervision import endpoint_flags, start_pod
from bench.speed.testbed import NAMESPACE, RESOURCES, at_once
from bench.speed.work import Figures, Trial
from muster.api.fields import Json
from muster.api.progress_sample import Sample
from muster.kube.resources import PODS
from muster.local.ports import reserved_port

WINDOW_SECONDS = 5


class ReportingSupervisor(PlayedSupervisor):
    """As a real supervisor does, it sends its first step at once, and later its latest one."""

    def take_step(self, step: int) -> None:
        report, metrics = self.report, {"loss": f"{1 / step:.4g}"}
        sample = Sample(
            0, report.started_at or 0, step, time.time(), step, 10_000, None, metrics, 1
        )
        self.report = msgspec.structs.replace(report, progress=sample)
        if step == 1:
            self._hang_up()


def _manifest(number: int) -> Json:
    manifest = jobs.training("JAXJob", f"job-{number}", {"Worker": 1})
    manifest["spec"]["runPolicy"]["supervise"] = True
    return manifest


async def many_reporting(trial: Trial, count: int) -> Figures:
    """Count status writes from the first report until every job's status shows a step."""
    testbed, tokens = trial.testbed, list[str]()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    async def all_have(field: str) -> bool:
        found = await testbed.client.list_all(RESOURCES["JAXJob"], NAMESPACE)
        return all(field in msgspec.json.encode(each.get("status")).decode() for each in found)

    async def status_writes() -> tuple[int, float]:
        return (await testbed.writes())["jaxjobs/status"], time.monotonic()

    with reserved_port(0) as port:
        await testbed.start(trial.contender, *endpoint_flags(port))
        await at_once(testbed.posts(map(_manifest, range(count))), 16)
        await testbed.until_there_are(count)
        pods = await testbed.client.list_all(PODS, NAMESPACE)
        await at_once((partial(start_pod, testbed, tokens, pod) for pod in pods), 32)
        played = [ReportingSupervisor(port, each) for each in tokens]
        for each in played:
            each.connect()
        await testbed.until(partial(all_have, '"reason":"Running"'), pause=1)
        await testbed.until_idle()

        counts, cpu = [await status_writes()], testbed.cpu_seconds()
        stepping = asyncio.create_task(_take_steps(played))
        try:
            while counts[-1][0] - counts[0][0] < count or not await all_have('"progress":'):
                if counts[-1][1] - counts[0][1] > testbed.patience_seconds:
                    raise SystemExit("some job's status has never shown its progress")
                await asyncio.sleep(min(WINDOW_SECONDS, count / 5))
                counts.append(await status_writes())
            seconds = counts[-1][1] - counts[0][1]
            cores = (testbed.cpu_seconds() - cpu) / seconds
        finally:
            stepping.cancel()
            for each in played:
                each.close()
    rates = [(b[0] - a[0]) / (b[1] - a[1]) for a, b in pairwise(counts)]
    return {"writes": max(rates), "seconds": seconds, "cores": cores}


async def _take_steps(played: list[ReportingSupervisor]) -> None:
    """All have one address, so the operator would drop some if all connected at one instant."""
    began = time.monotonic()
    for step in range(1, 10_000):
        for number, each in enumerate(played):
            if (wait := began + step - 1 + number / len(played) - time.monotonic()) > 0.01:
                await asyncio.sleep(wait)
            each.take_step(step)
