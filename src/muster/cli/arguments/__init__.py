"""The arguments and flags that several commands share."""
