"""Whether live visitors still resemble those that a propensity model learned from."""
