"""The bank, as tensors: a trunk, one expert a task, and the routing between them.

Shapes use N for images, D for features, C for classes, T for tasks, and G continua of n images.
"""
