"""The fields of Kubernetes objects that the node reads or writes."""
