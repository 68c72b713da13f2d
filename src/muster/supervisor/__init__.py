"""The program that runs a supervised container's command, and restarts it when told to.

These files are mounted into users' containers, side by side in one folder. They may use only the
standard library of Python 3.8, and each other. `start.sh` runs first, and `attempts.py` has the
rules. `muster.api.supervision` defines the JSON that they write.
"""
