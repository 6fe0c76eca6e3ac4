"""A/B tests: assign visitors to arms, plan a test, read it safely every day, and project what it is worth."""
