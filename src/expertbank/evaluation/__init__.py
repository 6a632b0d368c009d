"""Measures a bank: tensors go in, and figures come out."""
