"""The operator process: it watches the cluster, calls `plan`, and carries out the result.

`operator.py` wires the parts together, and `reconcilers/job.py` shows one reconcile.
"""
