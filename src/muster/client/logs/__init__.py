"""The output of a job's pods: a snapshot of it, or a stream that follows the job."""
