"""Finds the images and videos on which a bank may fairly be scored."""
