"""The `sitecustomize` module of every Python that starts in a pod, through PYTHONPATH.

A pod may name the user's interpreter outright, as in `.venv/bin/pip install`, or activate the
user's environment. This module then hands over to the pod's own interpreter.

The node copies this file and appends a call to `start`. Any version of Python may run it.
"""

import os
import site
import sys


def start(user_prefix, user_base, version, pod_python):  # type: (str, str, list[int], str) -> None
    arguments = getattr(sys, "orig_argv", None)  # A program that embeds Python has none.
    is_users = os.path.realpath(sys.prefix) == os.path.realpath(user_prefix)
    if arguments and is_users and list(sys.version_info[:3]) == version:
        os.execv(pod_python, [pod_python] + arguments[1:])  # noqa: RUF005
    if site.ENABLE_USER_SITE and sys.prefix != os.path.dirname(os.path.dirname(pod_python)):  # noqa: PTH120
        # PYTHONUSERBASE is the pod's, but tools that run on another Python need their packages.
        folder = "{}/lib/python{}.{}/site-packages".format(user_base, *sys.version_info[:2])
        site.addsitedir(folder)
    run_the_next_sitecustomize()


def run_the_next_sitecustomize():  # type: () -> None
    here = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [folder for folder in sys.path if folder != here]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", this)
