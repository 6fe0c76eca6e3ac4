"""Loading what a shop already knows: its customers' traits, and its past orders."""
