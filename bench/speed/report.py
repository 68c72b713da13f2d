"""The figures as Markdown tables, and the targets that they miss."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import inf
from statistics import median

from bench.speed.targets import ROWS, Row

Samples = dict[tuple[str, str, str], list[float]]
"""One value for each round, keyed by work, figure and contender."""

_SECONDS = ("seconds", "small", "cpu", "renewal", "deletions", "ticks")
_UNITS = dict.fromkeys(_SECONDS, " s") | {"memory": " MiB", "writes": "", "calls": "", "pods": ""}
_UNITS |= {"events": "", "cores": "", "percent": "%", "memory each": " KiB"}


@dataclass(frozen=True)
class Line:
    row: Row
    ours: list[float]
    theirs: list[float]

    @property
    def ratios(self) -> list[float]:
        """One ratio for each round, or the plain figures if the row has nothing to divide by."""
        if not self.theirs:
            return self.ours
        return _ratios(self.ours, self.theirs)

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    @property
    def is_met(self) -> bool:
        return self.row.most is not None and self.ratio <= self.row.most


def lines(samples: Samples, contender: str) -> Iterator[Line]:
    def find(name: str) -> list[float]:
        work, figure, who = [*name.split(": "), contender][:3]
        return samples.get((work, figure, who), [])

    for row in ROWS:
        ours, theirs = find(row.figure), find(row.against) if row.against else []
        if ours and (theirs or not row.against):
            yield Line(row, ours, theirs)


def failures(samples: Samples, work: Collection[str]) -> list[str]:
    """Describe each target of this work that Muster missed, or that was not measured."""
    missed = [
        f"Missed: {line.row.title}. It is {line.ratio:.3g}; the target is {line.row.most:g}."
        for line in lines(samples, "muster")
        if _is_target_of(line.row, work) and not line.is_met
    ]
    return missed + unmeasured(samples, work)


def unmeasured(samples: Samples, work: Collection[str]) -> list[str]:
    measured = {line.row for line in lines(samples, "muster")}
    return [
        f"Not measured: {row.title}. It needs the figures "
        f"{' and '.join(filter(None, [row.figure, row.against]))}."
        for row in ROWS
        if _is_target_of(row, work) and row not in measured
    ]


def _is_target_of(row: Row, work: Collection[str]) -> bool:
    return row.most is not None and row.figure.split(": ")[0] in work


def table(samples: Samples, contender: str) -> str:
    rows = []
    for line in lines(samples, contender):
        unit, row = _UNITS[line.row.figure.split(": ")[1]], line.row
        figures = _spread(line.ours, unit), _spread(line.theirs, unit)
        ratio = _spread(line.ratios, "", ".2f") if line.theirs else ""
        verdict = "Met" if line.is_met else "**Missed**"
        target = ["", ""] if row.most is None else [f"{row.most:g}", verdict]
        rows.append([row.title, *figures, ratio, *target])
    return _markdown(["Work", "Median (range)", "Against", "Ratio", "Target", ""], rows)


def against_baseline(samples: Samples) -> str:
    rows = []
    for (work, figure, who), theirs in samples.items():
        if who == "baseline" and figure in _UNITS:
            ours, unit = samples[work, figure, "muster"], _UNITS[figure]
            ratio = _spread(_ratios(ours, theirs), "", ".2f")
            rows.append([work, figure, _spread(ours, unit), _spread(theirs, unit), ratio])
    return _markdown(["Work", "Figure", "This checkout", "Baseline", "Ratio"], rows)


def costs(samples: Samples) -> str:
    rows = []
    for work, figure, who in samples:
        if figure == "plane cpu":
            medians = (median(samples[work, each, who]) for each in (figure, "clients' cpu"))
            rows.append([work, who, *(f"{seconds:.3g}" for seconds in medians)])
    return _markdown(["Work", "Contender", "API server and etcd", "Clients"], rows)


def _ratios(ours: list[float], theirs: list[float]) -> list[float]:
    """A count can be 0, and so can a CPU time, which Linux measures in hundredths of a second."""
    return [a / b if b else inf if a else 1 for a, b in zip(ours, theirs, strict=False)]


def _markdown(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *rows])


def writes(samples: Samples, work: str, contender: str) -> str:
    return ", ".join(
        f"{median(values):.3g} to {figure.removeprefix('writes to ')}"
        for (its_work, figure, who), values in sorted(samples.items())
        if (its_work, who) == (work, contender) and figure.startswith("writes to ")
    )


def _spread(values: list[float], unit: str, form: str = ".3g") -> str:
    if not values:
        return ""
    least, middle, most = (format(each(values), form) for each in (min, median, max))
    return f"{middle}{unit}" + (f" ({least}-{most})" if least != most else "")
