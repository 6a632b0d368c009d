"""Makes all classes count equally. How many images a class has says little about its patients."""

from torch import Tensor


def even_shares(targets: Tensor) -> Tensor:
    """Return each image's share (N,) of a total of 1, of which every class gets as much."""
    shares = 1 / targets.bincount().double()[targets]
    return shares / shares.sum()
