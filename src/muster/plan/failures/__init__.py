"""What became of a job's pods, which failure is the cause, and what the job does about it."""
