"""Grouping ranks by their stacks, and finding the ones that hold the others up."""
