"""Chooses the task of an image or a continuum, by the density and by the noise region."""
