"""ScheduledJobs that tick every minute, and whose every run follows the same job scripts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice, product
from random import Random

from bench.soak.scripts import Script, any_job, chain
from muster.api.fields import Json


@dataclass(frozen=True)
class ScheduleScript:
    name: str
    policy: str
    steps: list[Script]
    """The jobs of one run, under the names that they have within the run."""

    @property
    def manifest(self) -> Json:
        """The schedule starts suspended, so that the soak can backdate it before its first tick.

        It keeps no history. A finished job that stayed would hide a second run of its tick,
        because the API server would refuse the name.
        """
        spec = {
            "schedule": "* * * * *",
            "suspend": True,
            "concurrencyPolicy": self.policy,
            "successfulJobsHistoryLimit": 0,
            "failedJobsHistoryLimit": 0,
            "jobTemplates": [step.manifest for step in self.steps],
        }
        head = {"apiVersion": "muster.dev/v1", "kind": "ScheduledJob"}
        return head | {"metadata": {"name": self.name}, "spec": spec}

    def run(self, tick: int) -> list[Script]:
        """Return the scripts of the jobs that this tick creates, under their full names."""
        prefix = f"{self.name}-{tick}-"
        return [
            replace(
                step,
                category="scheduled",
                manifest=step.manifest | {"metadata": {"name": prefix + step.name}},
                after=[prefix + name for name in step.after],
            )
            for step in self.steps
        ]


def schedule_scripts(count: int, random: Random) -> Iterator[ScheduleScript]:
    """Every four schedules cover a chain and a single job, each under Forbid and under Allow."""
    shapes = islice(cycle(product([True, False], ["Forbid", "Allow"])), count)
    for number, (is_chain, policy) in enumerate(shapes):
        steps = chain("step", random) if is_chain else [any_job("only", random)]
        yield ScheduleScript(f"cron{number}", policy, steps)
