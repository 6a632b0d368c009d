"""Batches of randomly changed training images, made on the device that trains on them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torchvision.transforms import InterpolationMode, v2

from expertbank.bank import images
from expertbank.parallel import map_ahead
from expertbank.pixels import Pixels
from expertbank.settings import Augmentation

IMAGES_PER_DRAW = 4  # This spares a GPU most of its kernel launches.
BICUBIC = InterpolationMode.BICUBIC


@dataclass(frozen=True, eq=False)
class LabelledImages:
    images: Sequence[Pixels]
    class_indices: Sequence[int]
    make_view: Callable[[Pixels, Sequence[int]], Pixels] | None = None
    """Changes an image, given a seed."""

    def draw(self, index: int, seed: int, epoch: int) -> Pixels:
        """Return an image for training. In every other epoch, that is a new view of it."""
        if self.make_view and (index + epoch) % 2:
            return self.make_view(self.images[index], (seed, epoch, index))
        return self.images[index]

    @cached_property
    def targets(self) -> Tensor:
        return torch.tensor(self.class_indices)


def transform(changes: Sequence[Augmentation], size: int) -> v2.Transform:
    """Return a transform from (N, channels, height, width), valued 0 to 1, to a `size` square."""
    quarter_turns = [v2.RandomRotation((angle, angle)) for angle in (0, 90, 180, 270)]
    resize = v2.Resize((size, size), BICUBIC)
    crop = v2.RandomResizedCrop(size, scale=(0.6, 1), interpolation=BICUBIC)
    steps = {
        v2.ColorJitter(0.2, 0.2, 0.2, 0.03): "colour" in changes,
        crop if "crop" in changes else resize: True,
        v2.RandomHorizontalFlip(): "mirror" in changes,
        v2.RandomChoice(quarter_turns): "turn" in changes,
    }
    return v2.Compose([step for step, wanted in steps.items() if wanted])


def prefetch(
    examples: LabelledImages, batches: Iterable[Tensor], seed: int, epoch: int
) -> Iterator[tuple[list[Tensor], Tensor]]:
    """Yield each batch's bytes and targets. Threads read them ahead, pinned if there is a GPU."""
    pinned = images.device().type == "cuda"

    def read(batch: Tensor) -> tuple[list[Tensor], Tensor]:
        drawn = ((examples.draw(index, seed, epoch), index) for index in batch.tolist())
        found = sorted(drawn, key=lambda each: each[0].shape)
        stacks = images.stacks([pixels for pixels, _ in found])
        targets = examples.targets[[index for _, index in found]]
        return [stack.pin_memory() if pinned else stack for stack in stacks], targets

    return map_ahead(read, batches, workers=torch.get_num_threads())


def augment(stacks: Sequence[Tensor], change: v2.Transform) -> Tensor:
    """Return one changed batch (N, 3, size, size), with values from 0 to 255."""
    moved = (stack.to(images.device(), non_blocking=True) / 255 for stack in stacks)
    return 255 * images.join(change(few) for stack in moved for few in stack.split(IMAGES_PER_DRAW))
