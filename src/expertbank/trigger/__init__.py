"""Notices a landed task, and starts one run for it."""
