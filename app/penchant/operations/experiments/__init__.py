"""A/B tests: planning one, running it, and reading it from the journal or from a file."""
