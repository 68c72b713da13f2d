"""The three ways in which the engine treats one job differently from another.

- Replicas either all run together (`ranks.py`) or take turns (`pool.py`). `mode.py` is the
  interface of these two strategies.
- Pods are counted as in a training job or as in a batch/v1 Job (`counting.py`).
- A job finishes when its goal is reached, or after its work queue has drained (`finishing.py`).

These are independent. For example, a BatchJob in Group scope runs as ranks but counts like a Job.
"""
