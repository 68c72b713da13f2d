"""The `muster` command."""

import sys

from muster.cli.overview import OVERVIEW


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(OVERVIEW)
    else:
        from muster.cli.main import main as run_command

        run_command()


if __name__ == "__main__":
    main()
