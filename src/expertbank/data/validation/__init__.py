"""Checks an ingested task against a Great Expectations suite."""
