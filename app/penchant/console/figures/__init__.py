"""Plots, as the plain dictionaries that plotly.js takes."""
