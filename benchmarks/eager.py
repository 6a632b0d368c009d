"""Labels a folder with a whole pretrained network in eager PyTorch, as a user's own script would.

Other benchmarks run this, with the network's name, its input size and the folder.
"""

import sys
from pathlib import Path

import timm
import torch
from PIL import Image
from torchvision.transforms import v2

BATCH = 32  # The quickest on two cores


@torch.inference_mode()
def main(name, size, folder):
    network = timm.create_model(name, pretrained=True).eval().to(memory_format=torch.channels_last)
    normalise = v2.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    files = sorted(folder.iterdir())
    for start in range(0, len(files), BATCH):
        images = (Image.open(file).convert("RGB") for file in files[start : start + BATCH])
        batch = torch.stack([v2.functional.pil_to_tensor(e.resize((size, size))) for e in images])
        print(network(normalise(batch / 255).to(memory_format=torch.channels_last)).argmax(dim=1))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
