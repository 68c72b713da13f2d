"""Running a command, which exits 0 on success, 1 on failure, 2 on bad input and 130 on Ctrl-C."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Literal

from cyclopts import App, CycloptsError

from muster.cli.commands import (
    convert,
    delete,
    doctor,
    install,
    list_jobs,
    local,
    logs,
    nodes,
    operator,
    render,
    rerun,
    restart,
    run,
    schedule,
    stacks,
    submit,
    suspend,
    trigger,
    uninstall,
    validate,
    wait,
    why,
)
from muster.cli.errors import UsageError
from muster.cli.output.terminal import complain, printable


def _version() -> str:
    from importlib.metadata import version

    return version("muster-operator")


app = App(
    name="muster",
    help="Run jobs to completion, on Kubernetes or on this machine.",
    version=_version,
    help_format="plaintext",
    result_action="return_value",
)


# Cyclopts' zsh script works only from $fpath, and does not complete file names. This hook lets it
# be sourced, and adds file names. The last line is for a script that is loaded from $fpath.
_ZSH_HOOK = """
_muster() {
  local insert=$compstate[insert]
  _cyclopts_muster "$@"
  (( compstate[nmatches] )) || { compstate[insert]=$insert; _files }
}
compdef _muster muster
if [[ $funcstack[1] == _*muster ]]; then _muster "$@"; fi"""


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes commands, flags and the names of jobs.

    source <(muster completion bash)
    """
    script = app.generate_completion(shell=shell)
    if shell == "bash":
        script = script.replace("complete -F", "complete -o default -F")  # Fall back to file names.
    print(script + _ZSH_HOOK if shell == "zsh" else script)


_COMMANDS: list[Callable[..., object]] = [
    run.run,
    why.why,
    logs.logs,
    stacks.stacks,
    wait.wait,
    nodes.nodes,
    submit.submit,
    suspend.suspend,
    suspend.resume,
    restart.restart,
    rerun.rerun,
    delete.delete,
    trigger.trigger,
    validate.validate,
    render.render,
    convert.convert,
    schedule.schedule,
    completion,
    doctor.doctor,
    install.install,
    uninstall.uninstall,
    uninstall.release,
    install.manifests,
    operator.operator,
]
for _command in _COMMANDS:
    app.command(_command)
app.command(list_jobs.list_jobs, name="list")
app.command(local.app)

_CONNECTION_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig")


def main() -> None:
    atexit.register(gc.freeze)  # Python's last collections would be a fifth of the time of --help.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may have only ASCII.
    try:
        arguments = operator.with_go_spelling(_command_first(sys.argv[1:]))
        status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        complain(error)
        status = 2
    except (KeyboardInterrupt, Exception) as error:
        status = _report(error)
    sys.exit(status or 0)


def _command_first(arguments: list[str]) -> list[str]:
    """Move flags such as `-n` behind the command. kubectl accepts them before it, so we do too."""
    # The shell is asking how to complete the words that follow.
    if arguments[:1] == ["__complete"]:
        return [arguments[0], *_command_first(arguments[1:])]
    early: list[str] = []
    while len(arguments) > 1 and arguments[0].partition("=")[0] in _CONNECTION_FLAGS:
        length = 1 if "=" in arguments[0] else 2
        early, arguments = early + arguments[:length], arguments[length:]
    return arguments[:1] + early + arguments[1:]


def _report(error: BaseException) -> int:
    from muster.client.errors import BadNameError, with_remedy
    from muster.client.manifests import ManifestError
    from muster.controller.options import SetupError
    from muster.kube.errors import ConfigError, KubeError
    from muster.local.errors import LocalError

    match error:
        case BaseExceptionGroup():
            return _report(error.exceptions[0])
        case KeyboardInterrupt():
            return 130
        case BrokenPipeError():
            # Python flushes standard output once more at exit, which must not fail.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        case ManifestError():
            print(*map(printable, error.errors), sep="\n", file=sys.stderr)
            return 2
        case KubeError() | LocalError() | SetupError() | UsageError():
            complain(with_remedy(error))
            return 2 if isinstance(error, BadNameError | ConfigError | UsageError) else 1
    raise error
