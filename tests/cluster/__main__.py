"""`python -m tests.cluster COMMAND...` runs COMMAND beside a cluster that has a real node."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from muster.local import programs
from muster.local.errors import LocalError
from muster.local.files.home import cache_home, make_private
from tests.cluster import isolation, supplies


class UnfitError(LocalError):
    """This machine can never run it, which is no fault of the code under test."""


def main(command):
    programs.require_supported_platform()
    if why := isolation.obstacle(supplies.REPOSITORY, Path(sys.prefix), cache_home()):
        raise UnfitError(why)
    if not shutil.which("apt-get"):
        raise UnfitError("it needs Debian's apt-get")
    folders = [Path(sys.executable).parent, *asyncio.run(supplies.fetch()), os.environ["PATH"]]
    os.environ |= {"PATH": ":".join(map(str, folders)), "MUSTER_HOME": str(cache_home())}
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]  # No proxy can be reached from inside.
    logs = make_private(supplies.folder() / "logs")
    return isolation.run_isolated([sys.executable, "-m", "tests.cluster.inside", *command], logs)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:] or ["bash"]))
    except UnfitError as error:
        print(
            f"The test cluster cannot run here, so its tests did NOT run: {error}", file=sys.stderr
        )
        sys.exit(0 if os.environ.get("MUSTER_CLUSTER_OPTIONAL") else 1)
    except LocalError as error:
        sys.exit(f"The test cluster cannot run: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
