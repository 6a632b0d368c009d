"""The peers on the suite, with one model for each set. `suite.py` runs this in their environment.

Each peer's labels for a set's test images, clean and changed, go to a file in build/suite, and a
peer whose file is there does not run again.
"""

import copy
import json
import sys

import timm
import torch
from PIL import Image
from suite_data import FOLDER, TASKS, scans, test_scans
from torch.nn import functional
from torchvision.transforms import v2

NETWORKS = {"ResNet-18": "resnet18.a1_in1k", "DINO ViT-S/16": "vit_small_patch16_224.dino"}
FINE_TUNED = "ResNet-18, fine-tuned on the whole set"
FINE_TUNING_SIZE, EPOCHS, BATCH = 128, 10, 32
PROJECTIONS = 10_000
NORMALISE = v2.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)


def read(rows, size):
    resized = (Image.open(s.path).convert("RGB").resize((size, size)) for s in rows)
    return torch.stack([v2.functional.pil_to_tensor(image) for image in resized])


def prepare(images):
    return NORMALISE(images / 255).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def run(network, rows, size):
    network.eval()
    batches = (read(rows[start : start + 8], size) for start in range(0, len(rows), 8))
    return torch.cat([network(prepare(batch)) for batch in batches])


def balanced_accuracy(scores, targets):
    right = (scores.argmax(dim=1) == targets).double()
    return float((targets.bincount(right) / targets.bincount()).mean())


def random_projection_ridge(tasks, ridge):
    """RanPAC's head (McDonnell et al., 2023): ridge regression on random ReLU features.

    With fewer images than projections, the dual form gives the same weights sooner.
    """
    features, targets = map(torch.cat, zip(*tasks, strict=True))
    generator = torch.Generator().manual_seed(0)
    projection = torch.randn(features.shape[1], PROJECTIONS, generator=generator)
    hidden = (features @ projection).relu().double()
    gram = hidden @ hidden.T + ridge * torch.eye(len(hidden))
    weights = hidden.T @ torch.linalg.solve(gram, functional.one_hot(targets).double())
    return lambda x: (x @ projection).relu() @ weights.float()


class ScanSet:
    def __init__(self, name):
        self.name, self.tasks = name, [classes.split(",") for classes in TASKS[name]]
        self.classes = [label for task in self.tasks for label in task]
        self.rows = {s: [r for r in scans(name) if r.split == s] for s in ("train", "val")}
        self.rows["test"] = test_scans(name)
        self.targets = {
            split: torch.tensor([self.classes.index(row.label) for row in rows])
            for split, rows in self.rows.items()
        }

    def file(self, peer):
        return FOLDER / self.name / f"{peer.replace('/', '-')}.json"

    def save(self, peer, scores):
        labels = [self.classes[index] for index in scores.argmax(dim=1).tolist()]
        self.file(peer).write_text(json.dumps({"peer": peer, "labels": labels}))

    def in_tasks(self, features, targets):
        wanted = (torch.tensor([self.classes.index(c) for c in task]) for task in self.tasks)
        return [(features[m], targets[m]) for m in (torch.isin(targets, w) for w in wanted)]


@torch.no_grad()
def try_heads(data, network_name):
    """Choose each head's setting on the validation split, and then fit it on both splits."""
    from avalanche_peers import METHODS

    heads = METHODS | {"RanPAC's head": (random_projection_ridge, [10**n for n in range(2, 10)])}
    if all(data.file(f"{head} on {network_name}").exists() for head in heads):
        return
    network = timm.create_model(NETWORKS[network_name], pretrained=True, num_classes=0)
    network = network.to(memory_format=torch.channels_last)
    features = {split: run(network, data.rows[split], 224) for split in ("train", "val")}
    test = run(network, data.rows["test"], 224)
    training = data.in_tasks(features["train"], data.targets["train"])
    both = (torch.cat([each["train"], each["val"]]) for each in (features, data.targets))
    everything = data.in_tasks(*both)
    if training[0][0].min() < 0:  # Tukey's transform takes roots, so FeCAM omits it for a ViT.
        fit, settings = heads["FeCAM"]
        heads["FeCAM"] = fit, [(tukey, shrink) for tukey, shrink in settings if not tukey]
    for head, (fit, settings) in heads.items():
        scores = {setting: fit(training, setting)(features["val"]) for setting in settings}
        best = max(scores, key=lambda each: balanced_accuracy(scores[each], data.targets["val"]))
        model = fit(everything, best)
        data.save(f"{head} on {network_name}", model(test))


def try_fine_tuning(data):
    """Train on crops with colour jitter and even classes, and keep the best epoch."""
    if data.file(FINE_TUNED).exists():
        return
    torch.manual_seed(0)
    size, targets = FINE_TUNING_SIZE, data.targets["train"]
    network = timm.create_model(NETWORKS["ResNet-18"], True, num_classes=len(data.classes))
    network = network.to(memory_format=torch.channels_last)
    images, steps = read(data.rows["train"], size * 5 // 4), len(targets) // BATCH
    change = v2.Compose([v2.RandomResizedCrop(size, (0.6, 1)), v2.ColorJitter(0.2, 0.2, 0.2)])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, EPOCHS * steps, pct_start=0.1)
    best_accuracy, best = 0.0, network
    for _ in range(EPOCHS):
        network.train()
        drawn = torch.multinomial(1 / targets.bincount()[targets], steps * BATCH, replacement=True)
        for batch in drawn.split(BATCH):
            optimizer.zero_grad()
            logits = network(prepare(torch.stack([change(image) for image in images[batch]])))
            functional.cross_entropy(logits, targets[batch]).backward()
            optimizer.step()
            schedule.step()
        accuracy = balanced_accuracy(run(network, data.rows["val"], size), data.targets["val"])
        if accuracy >= best_accuracy:
            best_accuracy, best = accuracy, copy.deepcopy(network)
    data.save(FINE_TUNED, run(best, data.rows["test"], size))


if __name__ == "__main__":
    for data in map(ScanSet, sys.argv[1:] or TASKS):
        try_fine_tuning(data)
        for network_name in NETWORKS:
            try_heads(data, network_name)
