"""The ways in which jobs differ: how their replicas run, are counted, and finish."""
