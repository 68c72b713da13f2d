"""A pod's Python: the user's packages, under a layer that takes what the pod installs."""
