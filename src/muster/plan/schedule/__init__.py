"""Planning for a ScheduledJob. Start reading at `reconcile.py`."""
