"""Starting, watching and stopping the programs of a local cluster."""
