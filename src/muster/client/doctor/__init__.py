"""`muster doctor`: checks of a cluster that change nothing. `checks.py` has their table."""
