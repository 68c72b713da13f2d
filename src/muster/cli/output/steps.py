"""Showing the steps of `muster install` and `muster uninstall` as they are taken."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from muster.cli.output.terminal import printable

if TYPE_CHECKING:
    from muster.install.steps import Step


async def take_steps(steps: Sequence["Step"], dry_run: bool) -> None:
    from muster.kube.errors import KubeError

    if dry_run:
        print("A dry run. This is what would be done:")
    for step in steps:
        print(printable(str(step)), flush=True)
        if step.do and not dry_run:
            try:
                await step.do()
            except KubeError as error:
                outcome = "The steps above that one were taken, and no later one"
                raise KubeError(f"{step.verb} {step.subject}: {error}\n{outcome}") from None


def print_list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"\n{heading}", *(f"  {printable(line)}" for line in lines), sep="\n")
