"""Which GPUs there are, as CUDA's variable and NVIDIA's driver name them."""

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
# On a machine with many idle GPUs, the driver takes seconds to wake each one.
TIMEOUT_SECONDS = 20

_IDENTIFIER = re.compile(r"[0-9]+|(GPU|MIG)-\S+")


class DriverError(Exception):
    """nvidia-smi is installed, but does not work."""


def find_devices() -> list[str]:
    """List the GPUs in the user's CUDA_VISIBLE_DEVICES, or else all that the driver reports."""
    if VISIBLE_DEVICES in os.environ:
        return _named_in(os.environ[VISIBLE_DEVICES])
    # Numbers rather than UUIDs, because many programs read the variable with `int`.
    gpus = [line for line in _driver_listing() if line.startswith("GPU ")]
    return [str(number) for number in range(len(gpus))]


def chosen_from(devices: Sequence[str], choice: str) -> list[str]:
    """The GPUs that CUDA_VISIBLE_DEVICES=`choice` would select on a machine with only `devices`."""
    by_name = {device: device for device in devices if not device.isdecimal()}
    by_name |= {str(number): device for number, device in enumerate(devices)}
    return [by_name[name] for name in takewhile(by_name.__contains__, _named_in(choice))]


def _named_in(value: str) -> list[str]:
    """CUDA stops at the first entry that is not valid, so `0,2,-1,1` names two."""
    entries = (entry.strip() for entry in value.split(","))
    return list(dict.fromkeys(takewhile(_IDENTIFIER.fullmatch, entries)))


def _driver_listing() -> list[str]:
    try:
        smi = subprocess.Popen(
            ["nvidia-smi", "-L"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except FileNotFoundError:
        return []
    except OSError as error:
        raise DriverError(f"cannot be run ({error.strerror})") from None
    try:
        lines = smi.communicate(timeout=TIMEOUT_SECONDS)[0].strip().splitlines()
    except subprocess.TimeoutExpired:
        _abandon(smi)
        raise DriverError(f"gave no answer in {TIMEOUT_SECONDS} s") from None
    if smi.returncode:
        complaint = next((line for line in lines if not line.startswith(("GPU ", " "))), "")
        raise DriverError(f"exited with {smi.returncode} ({complaint or 'without saying why'})")
    return lines


def _abandon(process: subprocess.Popen[str]) -> None:
    """Kill nvidia-smi without waiting long.

    A process that is stuck in the driver survives SIGKILL.
    """
    process.kill()
    assert process.stdout
    process.stdout.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)
