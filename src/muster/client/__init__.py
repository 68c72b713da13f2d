"""The client side of Muster, which the Python API and the command line share."""
