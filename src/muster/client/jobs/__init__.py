"""Jobs and schedules that are in a cluster: finding, watching and changing them."""
