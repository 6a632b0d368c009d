"""Fetches a source, and lists its files with their labels."""
