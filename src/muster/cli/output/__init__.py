"""Rendering for a terminal."""
