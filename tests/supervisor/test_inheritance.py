"""The command starts as it would have without a supervisor."""

import shutil
import signal
import subprocess

import pytest

AWKWARD = {
    "dotted.name": "dash drops this",
    "with-dash": "two\nlines\n",
    "IFS": "x",
    "PWD": "/elsewhere",
    "OLDPWD": "/absent",
    "SHLVL": "7",
    "OPTIND": "5",
    "PS1": "",
    "BYTES": b"\xff=\xfe",
    "muster_python": "mine",
    "PYTHONHOME": "/absent",
    "PYTHONPATH": ".",
    "PYTHONINSPECT": "1",
    **{f"SERVICE_{n}_PORT": "x" * 100 for n in range(2000)},
}


@pytest.fixture(params=["dash", "bash --posix", "busybox sh"])
def shell(request, container):
    program, *flags = request.param.split()
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    container.shell = [shutil.which(program), *flags]


@pytest.mark.parametrize("extra", [{}, AWKWARD], ids=["few", "awkward"])
def test_the_variables_are_exactly_the_containers(container, shell, extra):
    (container.folder / "json.py").write_text("raise SystemExit(99)")
    container.variables |= extra
    command = ["cat", "/proc/self/environ"]
    plain = subprocess.check_output(command, env=container.variables)

    assert container.start(command, scope="Replica").wait() == 0
    variables = (container.folder / "log").read_bytes().split(b"\0")
    supervised = [each for each in variables if not each.startswith(b"KUBEFLOW_TRAINER_SERVER_")]
    assert sorted(filter(None, map(without_hook, supervised))) == sorted(plain.split(b"\0")[:-1])


def without_hook(variable):
    """The supervisor puts a folder of its own first on PYTHONPATH."""
    if not variable.startswith(b"PYTHONPATH="):
        return variable
    _, _, rest = variable.partition(b":")
    return rest and b"PYTHONPATH=" + rest


@pytest.mark.parametrize("ignored", [(), (signal.SIGPIPE, signal.SIGHUP)])
def test_so_are_the_signal_dispositions(container, shell, ignored):
    def ignore():
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)

    command = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    plain = subprocess.check_output(command, preexec_fn=ignore, text=True)
    container.start(command, popen={"preexec_fn": ignore}).wait()
    assert container.log == plain


def test_so_are_the_arguments_the_folder_the_input_and_the_open_files(container):
    words = ["", "--", "--url=x", "a b", "$HOME", "*", "é\n"]
    script = 'printf "[%s]" "$@"; pwd -P; cat; ls /proc/self/fd'
    container.start(["sh", "-c", script, "sh", *words], popen={"stdin": subprocess.PIPE})
    container.process.communicate(b"typed\n")
    arguments = "".join(f"[{word}]" for word in words)
    assert container.log == f"{arguments}{container.folder}\ntyped\n0\n1\n2\n3\n"
