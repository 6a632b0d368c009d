"""Prints what each command found, for people or as JSON."""
