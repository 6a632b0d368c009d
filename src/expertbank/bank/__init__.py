"""The bank, as tensors: a trunk, and for each domain its experts and the routing between them.

Start reading at `prediction.py`. Shapes use N for images, D for features, T for a domain's
committees, C for their classes, L for labels, and G for continua of n images each.
"""
