"""The HTTP ways in."""
