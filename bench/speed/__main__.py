"""Run each contender on a fresh control plane, in turn, and print how they compare."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import uvloop

from bench.speed import report
from bench.speed.stage import fresh_stage
from bench.speed.targets import WORK
from bench.speed.work import Figures, Turn

FLOOR_WIDTHS = (16, 32, 64)
MOST_OF_OTHERS = 0.1
TRIES = 10


async def one_turn(work: str, contender: str, floor_width: int) -> Figures:
    """On a busy machine everyone waits for a core, which hides the difference between them."""
    for _ in range(TRIES):
        async with fresh_stage() as stage:
            figures = await WORK[work].do(Turn(stage, contender, floor_width))
        shown = ", ".join(f"{name} {value:.3g}" for name, value in figures.items())
        print(f"{work}, {contender}: {shown}", file=sys.stderr, flush=True)
        if figures.get("share of others", 0) <= MOST_OF_OTHERS:
            return figures
    raise SystemExit(
        f"other programs keep taking over {MOST_OF_OTHERS:.0%} of the CPU that is used"
    )


async def best_floor_width() -> int:
    """By the best of several tries, since one slow try would flatter every contender."""
    tries = [
        ((await one_turn("many", "floor", width))["seconds"], width) for width in FLOOR_WIDTHS * 3
    ]
    return min(tries)[1]


async def main(args: argparse.Namespace) -> int:
    samples: report.Samples = defaultdict(list)
    floor_width = args.floor_width or await best_floor_width()
    # A shared machine's speed drifts, so what is compared is run close together.
    for number in range(max(args.rounds, args.long_rounds)):
        for name, work in WORK.items():
            rounds = args.long_rounds if work.is_long else args.rounds
            if name not in (args.work or WORK) or number >= rounds:
                continue
            contenders = [*work.contenders, *(args.peer_command if work.suits_a_peer else [])]
            for contender in reversed(contenders) if number % 2 else contenders:
                for figure, value in (await one_turn(name, contender, floor_width)).items():
                    samples[name, figure, contender].append(value)
    print(f"The floor had {floor_width} requests in flight.")
    for contender in ["muster", *args.peer_command]:
        print(f"\n## {contender}\n\n{report.table(samples, contender)}")
        if writes := report.writes(samples, "many", contender):
            print(f"\nWrites for each of the 200 jobs: {writes}.")
    print(f"\n## CPU seconds while the clock ran\n\n{report.costs(samples)}")
    if args.chart:
        args.chart.write_text(report.chart(samples))
    failures = report.failures(samples, args.work or WORK) if args.check else []
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--work", action="append", choices=WORK, help="only this; may be repeated")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--long-rounds", type=int, default=3, help="for work that takes minutes")
parser.add_argument("--floor-width", type=int, help="default: the best of a few that are tried")
parser.add_argument(
    "--peer-command", action="append", default=[], help="another operator; it is given KUBECONFIG"
)
parser.add_argument("--chart", type=Path, help="write an SVG here")
parser.add_argument("--check", action="store_true", help="exit with 1 if Muster misses a target")
sys.exit(uvloop.run(main(parser.parse_args())))
