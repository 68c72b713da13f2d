"""What happens to one pod, from its arrival to its deletion. Start reading at `worker`."""
