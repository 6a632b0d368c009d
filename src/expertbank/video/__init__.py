"""Smooths labels on video, with Adaptify or a causal filter, and measures how well each does."""
