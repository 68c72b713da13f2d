"""The figures as a Markdown table, and as a chart."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from html import escape
from statistics import median

from bench.speed.targets import ROWS, Row

Samples = dict[tuple[str, str, str], list[float]]
"""By work, figure and contender."""

_UNITS = {"seconds": " s", "small": " s", "cpu": " s", "memory": " MB", "writes": "", "calls": ""}


@dataclass(frozen=True)
class Line:
    row: Row
    ours: list[float]
    theirs: list[float]

    @property
    def ratios(self) -> list[float]:
        """Round by round."""
        if not self.theirs:
            return self.ours
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=False)]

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
    """Each target of this work that Muster missed. One that was not measured has not been met."""
    measured = {line.row: line for line in lines(samples, "muster")}
    found = []
    for row in ROWS:
        if row.most is None or row.figure.split(": ")[0] not in work:
            continue
        if (line := measured.get(row)) is None:
            needed = " and ".join(filter(None, [row.figure, row.against]))
            found.append(f"Not measured: {row.title}. It needs the figures {needed}.")
        elif not line.is_met:
            found.append(
                f"Missed: {row.title}. It is {line.ratio:.3g}; the target is {row.most:g}."
            )
    return found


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


def costs(samples: Samples) -> str:
    rows = []
    for work, figure, who in samples:
        if figure == "plane cpu":
            medians = (median(samples[work, each, who]) for each in (figure, "clients' cpu"))
            rows.append([work, who, *(f"{seconds:.3g}" for seconds in medians)])
    return _markdown(["Work", "Contender", "API server and etcd", "Clients"], rows)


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


def chart(samples: Samples) -> str:
    """Each bar is a result as a share of its target, so the line is every target."""
    shown = [line for line in lines(samples, "muster") if line.row.most]
    left, scale, step = 330, 220, 22
    height = step * len(shown) + 34
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for number, line in enumerate(shown):
        top, width = 26 + step * number, min(line.ratio / line.row.most, 1.6) * scale
        colour = "#2f7d5b" if line.is_met else "#c2492f"
        title, figure = escape(line.row.title), f"{line.ratio:.3g} of {line.row.most:g}"
        parts += [
            f'<text x="{left - 8}" y="{top + 12}" text-anchor="end">{title}</text>',
            f'<rect x="{left}" y="{top}" width="{width:.0f}" height="16" fill="{colour}"/>',
            f'<text x="{left + max(width, scale) + 6:.0f}" y="{top + 12}">{figure}</text>',
        ]
    parts += [
        f'<path d="M{left + scale} 20V{height - 6}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{left + scale}" y="15" text-anchor="middle">target</text>',
    ]
    head = f'xmlns="http://www.w3.org/2000/svg" width="780" height="{height}"'
    return "\n".join([f'<svg {head} font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])
