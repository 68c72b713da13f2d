"""Submitting manifests to a cluster. Start reading at `submission`."""
