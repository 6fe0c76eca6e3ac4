"""Segments: clusters of visitors who buy, or do not, for the same reasons."""
