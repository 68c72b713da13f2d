"""The pods, Services and other objects that a job should have, their ownership and clean-up."""
