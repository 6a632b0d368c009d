"""Finds what a source holds: its files, with their labels, splits and patients."""
