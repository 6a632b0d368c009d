"""Plots, tables and pages."""

MARK = "A plot by expertbank"
"""This text is in each picture's metadata, so that it can be told from a user's own picture."""
