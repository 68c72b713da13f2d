"""What the programs share: the rank that gets the bad input, logging, and two ways to die."""

import ctypes
import logging
import os
import signal

CULPRIT = int(os.environ["CULPRIT"])


def logger(name):
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    log = logging.getLogger(name)
    log.setLevel(logging.INFO)
    return log


def run_out_of_memory():
    """Stand in for the kernel's memory killer."""
    os.kill(os.getpid(), signal.SIGKILL)


def native_length(text):
    """Call into C, which follows a null pointer if the text is None."""
    return ctypes.CDLL(None).strlen(text)
