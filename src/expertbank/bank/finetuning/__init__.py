"""Backbones: whole networks that are fine-tuned on one task."""
