"""Each kind of job as data and a few small functions, and the registry of them."""
