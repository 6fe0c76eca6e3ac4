"""A simulated airline with planted truths, for the demo, the guides and tests."""
