"""The demo: a simulated airline, set up through the same operations that a user would call."""
