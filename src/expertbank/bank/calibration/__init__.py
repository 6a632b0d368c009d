"""Fits the temperatures and thresholds that turn scores into probabilities."""
