"""Audiences: readable rules, the search for them, and their evaluators and exports."""
