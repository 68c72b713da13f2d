"""Every decision about a job, as pure functions: no I/O, no clock, no memory.

Start reading at `reconcile.py`.
"""
