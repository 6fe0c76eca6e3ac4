"""Translations between Penchant and other systems."""
