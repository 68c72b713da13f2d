"""Queueing a job in Kueue.

Kueue gives quota to Workloads. A job's Workload is maintained either by Kueue's own integration for
the job's kind, or else by Muster. `queued_by.py` finds out which, and `integration.py` has the
little that Muster does in the first case. In the second, a Workload lives like this:

1. `gates/queue.py` creates it, as `workload.py` and `pod_sets.py` describe, and waits.
2. Once Kueue has admitted it, `admission.py` adds what Kueue asks for to each new pod.
3. If it is no longer admitted, or the job outgrows it, `eviction.py` stops the job's pods.
4. `upkeep.py` tells Kueue how the pods are doing, and gives the quota back after the last one.
"""
