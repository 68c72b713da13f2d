"""Without a gang scheduler, jobs that each hold part of the cluster must not deadlock.

A job that is short of nodes says so in `status.tracking.capacityWait`. Those records put all such
jobs in one line, and each job acts only on itself:

- `placement.py`: whether the job is short of nodes, and whether it has work to lose.
- `line.py`: joining and leaving the line, and going to its end if being first does not help.
- `yielding.py`: giving pods back to a job ahead, and the gate that holds until it has its nodes.
"""
