"""Decides which kinds of change alter a task's finding, so that their views are not learned."""

import torch

from expertbank import records
from expertbank.bank import images
from expertbank.data.dataset import Dataset
from expertbank.data.examples import Examples
from expertbank.evaluation.harmful_views import Views, harmful_kinds
from expertbank.settings import ChangeKind
from expertbank.steps.learn import embed
from expertbank.steps.learn.plan import Plan
from expertbank.steps.workspace import Workspace

CHECKED_IMAGES = 400
"""The check uses this many images, with their views."""


def harmful_views(work: Workspace) -> list[ChangeKind]:
    """Return the harmful kinds. They are found once, and kept in the workspace."""
    if not (file := work.features / "harmful-views.json").exists():
        records.write(_find(work, Plan.read(work)), file)
    return records.read(list[ChangeKind], file)


def _find(work: Workspace, plan: Plan) -> list[ChangeKind]:
    kinds, classes = plan.settings.views.kinds, len(plan.task.classes)
    if not kinds or classes == 1:
        return []
    rows = (examples := Examples.of(Dataset.open(work.dataset), plan.settings)).rows
    # Rows are in the order of their hashes, so the first of each class are a fair draw.
    drawn = rows[rows.view == 0].groupby("label").head(max(CHECKED_IMAGES // classes, 2))
    is_checked = torch.tensor(rows.image.isin(drawn.image).to_numpy())
    training = embed.load_training_set(work, examples).where(is_checked)
    folds, changes = torch.tensor(rows.fold.to_numpy()), torch.tensor(examples.changes(kinds))
    with images.one_thread():
        return [kinds[column] for column in harmful_kinds(Views(training, folds, changes))]
