"""Run the soak, print its counts, and exit with 1 if a guarantee broke or a fault never came."""

import argparse
import asyncio
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from bench.soak import audit, schedule_audit
from bench.soak.run import Soak
from bench.soak.schedules import schedule_scripts
from bench.soak.scripts import scripts


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--jobs", type=int, default=500, help="not counting the schedules' jobs")
    parser.add_argument("--schedules", type=int, default=12)
    parser.add_argument("--rate", type=float, default=3, help="jobs submitted a second")
    parser.add_argument("--seed", type=int, default=0, help="for the jobs and how their pods end")
    parser.add_argument(
        "--busy-machine", action="store_true", help="require one killed leader, not one every 20 s"
    )
    arguments = parser.parse_args()

    random, began = Random(arguments.seed), time.monotonic()
    jobs = list(scripts(arguments.jobs, random))
    soak = Soak(jobs, list(schedule_scripts(arguments.schedules, random)), random)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(soak.run(Path(folder), arguments.rate))

    seconds = 0 if arguments.busy_machine else soak.seconds_of_work
    found = [*soak.operator_errors, *audit.missing_faults(soak.faults_during_work, seconds)]
    for job in soak.jobs:
        found += audit.violations(job, soak.record)
    for schedule in soak.schedules:
        found += schedule_audit.violations(schedule, soak.record)
    print_counts(soak)
    print(f"seconds: {time.monotonic() - began:.0f}")
    print(f"violations: {len(found)}", *found, sep="\n")
    return 1 if found else 0


def print_counts(soak: Soak) -> None:
    record = soak.record
    statuses, schedules = record.statuses.values(), record.schedules.values()
    jobs = soak.jobs + [
        job
        for schedule in soak.schedules
        for tick in record.schedules[schedule.name].jobs
        for job in schedule.run(tick)
    ]
    counts = {
        "jobs": Counter(job.category for job in jobs),
        "outcomes": Counter(status.get("reason", "none") for status in statuses),
        "retries": {
            "charged": sum(status.get("retries", 0) for status in statuses),
            "free": sum(status.get("disruptions", 0) for status in statuses),
        },
        "pods": {
            "scripted": sum(job.pods_due(rank) for job in jobs for rank in job.endings),
            "created": sum(1 for _ in record.all_pods()),
        },
        "schedules": Counter(schedule.policy for schedule in soak.schedules),
        "ticks": {
            "started": sum(len(each.started) for each in schedules),
            "of those cancelled": sum(len(each.cancelled) for each in schedules),
            "of those delayed by Forbid": sum(len(s.skipped & s.started) for s in schedules),
            "recorded as not run": sum(
                each.accounts_for(tick)
                for each in schedules
                for tick in set(each.due) - each.started
            ),
        },
        "faults": soak.faults_during_work,
    }
    for title, parts in counts.items():
        print(f"{title}: {', '.join(f'{n} {name}' for name, n in parts.items())}")


if __name__ == "__main__":
    sys.exit(main())
