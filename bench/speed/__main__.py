"""Run each contender on a fresh control plane, in turn, and print how they compare."""

import argparse
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import uvloop

from bench.speed import chart, report
from bench.speed.targets import WORK
from bench.speed.testbed import at_once, fresh_testbed
from bench.speed.work import Figures, Trial

FLOOR_WIDTHS = (16, 32, 64)
MOST_CPU_OF_OTHERS = 0.1
TRIES = 10
PATIENCE_SECONDS = 1800
SMALL_PATIENCE_SECONDS = 180


async def run_trial(args: argparse.Namespace, name: str, contender: str, width: int) -> Figures:
    """Repeat a trial that other programs disturbed, since a busy machine hides differences."""
    work = WORK[name]
    patience = SMALL_PATIENCE_SECONDS if args.small else PATIENCE_SECONDS
    size = work.small_size if args.small else work.size
    for _ in range(TRIES):
        async with fresh_testbed(patience, args.baseline, work.needs_node) as testbed:
            figures = await work.do(Trial(testbed, contender, width), size)
        shown = ", ".join(f"{figure} {value:.3g}" for figure, value in figures.items())
        print(f"{name}, {contender}: {shown}", file=sys.stderr, flush=True)
        if (
            args.small
            or args.busy_machine
            or figures.get("share of others", 0) <= MOST_CPU_OF_OTHERS
        ):
            return figures
    raise SystemExit(
        f"other programs keep taking over {MOST_CPU_OF_OTHERS:.0%} of the CPU that is used"
    )


async def best_floor_width(args: argparse.Namespace) -> int:
    """Choose by the fastest of several trials, since a slow floor would flatter every contender."""
    tries = [
        ((await run_trial(args, "many", "floor", width))["seconds"], width)
        for width in FLOOR_WIDTHS * 3
    ]
    return min(tries)[1]


def contenders_for(args: argparse.Namespace, name: str) -> list[str]:
    contenders = list(WORK[name].contenders)
    if args.baseline:
        contenders.insert(contenders.index("muster"), "baseline")
    return contenders + (args.peer_command if WORK[name].is_portable else [])


async def measure(args: argparse.Namespace, floor_width: int) -> report.Samples:
    samples: report.Samples = defaultdict(list)

    async def take_sample(name: str, contender: str) -> None:
        for figure, value in (await run_trial(args, name, contender, floor_width)).items():
            samples[name, figure, contender].append(value)

    trials = []
    # A shared machine's speed drifts, so the trials that are compared run close together.
    for number in range(max(args.rounds, args.long_rounds)):
        for name, work in WORK.items():
            rounds = args.long_rounds if work.is_long else args.rounds
            if name not in args.work or number >= rounds:
                continue
            contenders = contenders_for(args, name)
            for contender in reversed(contenders) if number % 2 else contenders:
                trials.append(partial(take_sample, name, contender))
    # A small trial spends most of its time waiting for processes to go idle, so two can overlap.
    await at_once(trials, 2 if args.small else 1)
    return samples


async def main(args: argparse.Namespace) -> int:
    args.work = args.work or list(WORK)
    if args.small:
        args.rounds = args.long_rounds = 1
        args.floor_width = args.floor_width or FLOOR_WIDTHS[0]
    floor_width = args.floor_width or await best_floor_width(args)
    samples = await measure(args, floor_width)

    if args.small:
        print("The work was far smaller than the titles say, so these figures mean nothing.")
    print(f"The floor had {floor_width} requests in flight.")
    for contender in ["muster", *(["baseline"] if args.baseline else []), *args.peer_command]:
        print(f"\n## {contender}\n\n{report.table(samples, contender)}")
        if writes := report.writes(samples, "many", contender):
            print(f"\nWrites for each of the 200 jobs: {writes}.")
    if args.baseline:
        print(f"\n## This checkout, to the baseline\n\n{report.against_baseline(samples)}")
    print(f"\n## CPU seconds while the clock ran\n\n{report.costs(samples)}")
    if args.chart:
        args.chart.write_text(chart.draw(report.table(samples, "muster")))

    failures = []
    if args.small:
        failures = report.unmeasured(samples, args.work)
    elif args.check:
        failures = report.failures(samples, args.work)
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


def checkout(text: str) -> Path:
    """Without this check, a wrong path would silently run the installed Muster as the baseline."""
    if not Path(text, "src", "muster").is_dir():
        raise argparse.ArgumentTypeError(f"{text} has no src/muster")
    return Path(text).resolve()


parser = argparse.ArgumentParser(prog="python -m bench.speed", description=__doc__)
parser.add_argument("--work", action="append", choices=WORK, help="only this; may be repeated")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--long-rounds", type=int, default=3, help="for work that takes minutes")
parser.add_argument("--floor-width", type=int, help="default: the best of a few that are tried")
parser.add_argument("--baseline", type=checkout, help="another checkout of Muster to compare with")
parser.add_argument(
    "--peer-command", action="append", default=[], help="another operator; it is given KUBECONFIG"
)
parser.add_argument(
    "--busy-machine", action="store_true", help="keep the trials that other programs disturb"
)
parser.add_argument("--chart", type=Path, help="write an SVG here")
verdict = parser.add_mutually_exclusive_group()
verdict.add_argument("--check", action="store_true", help="exit with 1 if Muster misses a target")
verdict.add_argument(
    "--small", action="store_true", help="only check that the benchmark works, on very little work"
)
sys.exit(uvloop.run(main(parser.parse_args())))
