"""The bank, as tensors: a trunk, one expert for each task, and the routing between them.

Start reading at `prediction.py`. Shapes use N for images, D for features, T for tasks, C for
classes, L for labels, and G for continua of n images each. A label is a class's name, so two tasks
that both have the class "normal" give the bank two classes and one label.
"""
