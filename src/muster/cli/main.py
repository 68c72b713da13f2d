"""Running a command: 0 is success, 1 failure, 2 bad usage or input, 130 an interruption."""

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
    install,
    list_jobs,
    local,
    logs,
    operator,
    render,
    rerun,
    restart,
    run,
    schedule,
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


# Cyclopts' script is for $fpath alone, and offers no files. The last line is for when it is there.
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
        script = script.replace("complete -F", "complete -o default -F")  # Else offer files.
    print(script + _ZSH_HOOK if shell == "zsh" else script)


_COMMANDS: list[Callable[..., object]] = [
    run.run,
    why.why,
    logs.logs,
    wait.wait,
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
    """kubectl takes the flags that choose a cluster before the command too."""
    if arguments[:1] == ["__complete"]:  # The shell's question, about the words that follow.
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
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the last flush.
            return 141
        case ManifestError():
            print(*map(printable, error.errors), sep="\n", file=sys.stderr)
            return 2
        case KubeError() | LocalError() | SetupError() | UsageError():
            complain(with_remedy(error))
            return 2 if isinstance(error, BadNameError | ConfigError | UsageError) else 1
    raise error
