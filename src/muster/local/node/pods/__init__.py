"""Running one pod, from its arrival on the node to its deletion. Start reading at `worker`."""
