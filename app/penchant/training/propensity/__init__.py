"""Propensity models: who is likely to buy, and why."""
