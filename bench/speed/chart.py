"""Draw a Markdown table of results as a chart.

`python -m bench.speed.chart` draws docs/performance.svg from the table in docs/performance.md.
"""

import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def draw(markdown: str) -> str:
    """Return an SVG in which each bar is a result divided by its target."""
    bars = list(_results(markdown))
    left, scale, step = 460, 200, 22
    height = step * len(bars) + 34
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for number, (title, result, target, is_met) in enumerate(bars):
        top, width = 26 + step * number, min(max(result / target, 0), 1.8) * scale
        colour = "#2f7d5b" if is_met else "#c2492f"
        figure = f"{result:g} of {target:g}"
        parts += [
            f'<text x="{left - 8}" y="{top + 12}" text-anchor="end">{escape(title)}</text>',
            f'<rect x="{left}" y="{top}" width="{width:.0f}" height="16" fill="{colour}"/>',
            f'<text x="{left + max(width, scale) + 6:.0f}" y="{top + 12}">{figure}</text>',
        ]
    parts += [
        f'<path d="M{left + scale} 20V{height - 6}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{left + scale}" y="15" text-anchor="middle">target</text>',
    ]
    head = f'xmlns="http://www.w3.org/2000/svg" width="910" height="{height}"'
    return "\n".join([f'<svg {head} font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])


def _results(markdown: str) -> Iterator[tuple[str, float, float, bool]]:
    """Yield each row that has a verdict. A target of 0 cannot be drawn, and is left out."""
    for line in markdown.splitlines():
        match [cell.strip() for cell in re.sub(r"[`*\\†‡]", "", line).split("|")[1:-1]]:
            case [title, ours, _, ratio, target, "Met" | "Missed" as verdict] if float(target):
                figure = (ratio or ours).split()[0].removesuffix("%")
                yield title, float(figure), float(target), verdict == "Met"


if __name__ == "__main__":
    PAGE.with_suffix(".svg").write_text(draw(PAGE.read_text()))
