"""Run the soak, print its counts, and exit with 1 if a guarantee broke or a fault never came."""

import argparse
import asyncio
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from random import Random

from bench.soak.audit import breaches, missing_faults
from bench.soak.kubelet import Kubelet
from bench.soak.operators import Operators
from bench.soak.record import NAMESPACE, Record, follow, position
from bench.soak.scripts import Script, scripts
from muster.api.fields import Json
from muster.install.crds import crds
from muster.install.resources import job_resource
from muster.kinds.registry import KINDS
from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.resources import CRDS, PODS
from muster.local.control_plane import control_plane

PATIENCE_SECONDS = 60
"""For the next job to end, or the next pod to be let go."""
AFTERMATH_SECONDS = 8
"""Long enough for a new leader to look at every finished job, and do something wrong."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--rate", type=float, default=3, help="jobs submitted a second")
    parser.add_argument("--seed", type=int, default=0, help="for the jobs and their pods' fates")
    arguments = parser.parse_args()

    random, began = Random(arguments.seed), time.monotonic()
    cast = list(scripts(arguments.jobs, random))
    with tempfile.TemporaryDirectory() as folder:
        record, faults, found = asyncio.run(soak(Path(folder), cast, arguments.rate, random))
    found += [each for script in cast for each in breaches(script, record)]
    print_counts(cast, record, faults)
    print(f"seconds: {time.monotonic() - began:.0f}", f"breaches: {len(found)}", *found, sep="\n")
    return 1 if found else 0


async def soak(
    folder: Path, cast: list[Script], rate: float, random: Random
) -> tuple[Record, Counter[str], list[str]]:
    """Returns the record, the faults that came while jobs ran, and what was wrong with the run."""
    definitions = [(CRDS, each) for each in crds()]
    async with (
        control_plane(folder, False, objects=definitions, controllers=[]) as plane,
        Client(kubeconfig.load(plane.kubeconfig)) as client,
        asyncio.TaskGroup() as group,
    ):
        record, faults = Record(), Counter[str]()
        operators = Operators(plane.kubeconfig, faults)
        kubelet = Kubelet(client, cast, random, faults)
        chores = [operators.keep_one_running() for _ in range(2)] + [operators.keep_killing(random)]
        tasks = list(map(group.create_task, chores))

        def note_pod(change: str, pod: Json) -> None:
            life = record.note_pod(change, pod)
            if change == "ADDED":
                tasks.append(group.create_task(kubelet.run(life)))

        notes = {PODS: note_pod} | {job_resource(kind): record.note_job for kind in KINDS.values()}
        for resource, note in notes.items():
            since = await position(client, resource)
            tasks.append(group.create_task(follow(client, resource, since, note)))

        tasks.append(group.create_task(show_progress(record, faults)))
        began = time.monotonic()
        for script in cast:
            await client.create(
                job_resource(KINDS[script.manifest["kind"]]), NAMESPACE, script.manifest
            )
            await asyncio.sleep(1 / rate)
        await drain(lambda: len(cast) - len(record.ended))
        in_time = faults.copy()
        missing = list(missing_faults(in_time, time.monotonic() - began))
        await drain(lambda: sum(pod.held or not pod.died for pod in record.lives()))
        await asyncio.sleep(AFTERMATH_SECONDS)
        for task in tasks:
            task.cancel()
    return record, in_time, operators.errors + missing


async def drain(left: Callable[[], int]) -> None:
    """Wait until nothing is left, or until the number has stopped falling."""
    least, since = left(), time.monotonic()
    while least and time.monotonic() - since < PATIENCE_SECONDS:
        await asyncio.sleep(0.5)
        if left() < least:
            least, since = left(), time.monotonic()


async def show_progress(record: Record, faults: Counter[str]) -> None:
    while True:
        await asyncio.sleep(10)
        ended, kills = len(record.ended), faults["leaders killed"]
        print(f"{ended} jobs have ended, under {kills + 1} leaders", file=sys.stderr)


def print_counts(cast: list[Script], record: Record, faults: Counter[str]) -> None:
    statuses = record.statuses.values()
    counts = {
        "jobs": Counter(script.story for script in cast),
        "outcomes": Counter(status.get("reason", "none") for status in statuses),
        "retries": {
            "charged": sum(status.get("retries", 0) for status in statuses),
            "free": sum(status.get("disruptions", 0) for status in statuses),
        },
        "pods": {
            "scripted": sum(len(fates) for script in cast for fates in script.fates.values()),
            "created": sum(1 for _ in record.lives()),
        },
        "faults": faults,
    }
    for title, parts in counts.items():
        print(f"{title}: {', '.join(f'{n} {name}' for name, n in sorted(parts.items()))}")


if __name__ == "__main__":
    sys.exit(main())
