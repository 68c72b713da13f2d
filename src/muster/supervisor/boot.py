"""Loads the supervisor from the folder that it is mounted in, whatever that is called."""

import importlib
import os
import sys
import types

PACKAGE = "muster_supervisor"


def boot() -> None:
    # The kubelet updates a volume by switching a link, so the real folder holds one release.
    package = types.ModuleType(PACKAGE)
    package.__path__ = [os.path.dirname(os.path.realpath(__file__))]
    sys.modules[PACKAGE] = package
    if not any(word.startswith("--url=https:") for word in sys.argv):
        # http.client does without this module, which would load 4 MiB of OpenSSL.
        sys.modules["ssl"] = None  # type: ignore[assignment]
    try:
        supervisor = importlib.import_module(f"{PACKAGE}.main").prepare(sys.argv[1:])
    except Exception as error:
        give_up(f"the supervisor cannot run on its image's Python: {error!r}")
    else:
        # Other threads may be in a system call, and there is nothing to clean up.
        os._exit(supervisor.run())


def give_up(why: str) -> None:
    """Ask for a pod without a supervisor. Even `json` is missing from some images' Python."""
    why = "".join(c if " " <= c <= "~" and c not in '"\\' else " " for c in why[:300])
    print(f"muster: {why}", file=sys.stderr)
    for word in sys.argv[1 : sys.argv.index("--")]:
        flag, _, path = word.partition("=")
        if flag == "--termination-log" and os.path.isfile(path):
            with open(path, "w") as file:
                file.write(f'muster-supervisor: {{"unsupported": "{why}"}}\n')
    sys.exit(126)


if __name__ == "__main__":
    boot()
