"""What `muster run` does to manifests, and how it waits for their jobs."""
