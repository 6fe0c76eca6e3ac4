"""Trainings that run in the background, and the data that they may read."""
