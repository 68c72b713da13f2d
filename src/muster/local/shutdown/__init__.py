"""Stopping a local cluster so that its pods get their grace period."""
