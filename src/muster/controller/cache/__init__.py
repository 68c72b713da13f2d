"""The operator's view of the cluster: informers, and the indexes that are built from them."""
