"""Turns what users send into a validated table of decoded images."""
