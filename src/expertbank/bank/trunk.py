"""The frozen, pretrained network whose features all experts share."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional

from expertbank.errors import OutageError, UsageError
from expertbank.parallel import batches

Pixels = NDArray[np.uint8]
"""One image, of shape (height, width, 1 or 3)."""

STAGES = (0, 1, 2, 3)  # The stem and three stages; the last one mostly knows ImageNet's objects.
CPU_BATCH_PIXELS = 16 * 112**2  # Activations of a larger batch fall out of the cache.
GPU_BATCH_PIXELS = 256 * 224**2


class Trunk(nn.Module):
    """Maps an image to the square roots of each channel's spatial mean and deviation."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, **loading: object) -> None:
        super().__init__()
        self.name = name
        self.stages = timm.create_model(name, features_only=True, out_indices=STAGES, **loading)  # type: ignore[arg-type]
        recipe = self.stages.pretrained_cfg
        self.register_buffer("mean", 255 * torch.tensor(recipe["mean"]).view(3, 1, 1))  # type: ignore[index]
        self.register_buffer("deviation", 255 * torch.tensor(recipe["std"]).view(3, 1, 1))  # type: ignore[index]
        self.width = 2 * sum(self.stages.feature_info.channels())  # type: ignore[union-attr,operator]
        self.eval().requires_grad_(False)
        self.to("cuda" if torch.cuda.is_available() else "cpu", memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def pretrained(cls, name: str, weights: str | None = None) -> Self:
        """Take timm's weights for `name`, from the model hub or from the file `weights`."""
        if ":" in name or not timm.is_model(name):
            raise UsageError(f"trunk.name {name!r} is not a model that timm knows.")
        if weights and not Path(weights).is_file():
            raise UsageError(f"trunk.weights {weights!r} is not a file.")
        overlay = {"file": weights} if weights else None
        try:
            return cls(name, pretrained=True, pretrained_cfg_overlay=overlay)
        except OSError as error:
            raise OutageError(
                f"The weights of {name} could not be downloaded from huggingface.co. Check the "
                "connection, or set trunk.weights to a local copy of its model.safetensors."
            ) from error
        except (RuntimeError, ValueError, IndexError, SafetensorError) as error:
            raise UsageError(f"{name} cannot be used as a trunk: {error}") from error

    def equals(self, other: Self) -> bool:
        pairs = zip(self.state_dict().values(), other.state_dict().values(), strict=False)
        return self.name == other.name and all(torch.equal(*pair) for pair in pairs)

    def forward(self, images: Tensor) -> Tensor:
        """(N, 3, size, size) with values from 0 to 255 -> (N, D)."""
        moments = []
        for maps in self.stages((images - self.mean) / self.deviation):
            mean = maps.mean((2, 3), keepdim=True)
            deviation = (maps - mean).square_().mean((2, 3)).sqrt()
            moments += [mean.flatten(1), deviation]
        pooled = torch.cat(moments, dim=1)
        return pooled.sign() * pooled.abs().sqrt()

    def embed(self, images: Iterable[Pixels], count: int, size: int) -> Tensor:
        """Features (count, D) of images of any shape, each resized to `size` pixels square."""
        budget = GPU_BATCH_PIXELS if self.mean.is_cuda else CPU_BATCH_PIXELS
        features = torch.empty(count, self.width)
        done = 0
        # TF32 would give a GPU other features than the CPU that later predicts.
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            for batch in batches(images, max(1, budget // size**2)):
                features[done : done + len(batch)] = self(self._resize(batch, size))
                done += len(batch)
        return features

    def _resize(self, images: Sequence[Pixels], size: int) -> Tensor:
        """Resize in floating point: rounding an enlarged image to bytes adds false texture."""
        resized = []
        for _, alike in groupby(images, key=np.shape):
            stack = torch.from_numpy(np.stack(list(alike))).to(self.mean.device)
            stack = stack.permute(0, 3, 1, 2).float()
            stack = functional.interpolate(stack, (size, size), mode="bicubic", antialias=True)
            resized.append(stack.expand(-1, 3, -1, -1))
        return torch.cat(resized).contiguous(memory_format=torch.channels_last)
