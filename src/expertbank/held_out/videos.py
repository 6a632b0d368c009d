"""The videos that a task may fairly be tuned and scored on."""

from collections.abc import Sequence

from expertbank.bank.storage.manifest import Task
from expertbank.data.sources.listing import Selection
from expertbank.data.validation.findings import Case
from expertbank.data.videos import Footage, Recording
from expertbank.errors import DataError, MissingError
from expertbank.held_out import images
from expertbank.held_out.images import require_sound, settings_of
from expertbank.steps.request import Request
from expertbank.steps.workspace import Workspace


def learned_source(request: Request, task: Task, work: Workspace) -> Footage | None:
    """The very data that the expert learned, split as it was then."""
    assert request.adaptation
    if not request.source:
        return None
    try:
        source = Footage.ingest(
            request.source, Selection(task.classes), settings_of(task), work.dataset
        )
    except MissingError:
        if request.adaptation.videos:
            return None
        raise
    if source.dataset.digest != task.digest:
        raise DataError(
            f"{request.source} is not the data that {task.name} learned: its digest is "
            f"{source.dataset.digest[:12]}, and the expert's {task.digest[:12]}. Other videos go "
            "after --videos. If that data is gone, leave SOURCE out."
        )
    return source


def recordings_of(
    request: Request, task: Task, source: Footage | None, work: Workspace, notes: list[str]
) -> list[Recording]:
    assert request.adaptation
    if source and request.adaptation.videos in (None, request.source):
        return source.held_out()
    footage = Footage.ingest(
        str(request.adaptation.videos), Selection(), request.settings, work.videos
    )
    require_sound(footage.dataset.table)
    if not {"val", "test"} <= set(footage.dataset.images.given_split):
        recordings = footage.halved(request.settings.seed)
        notes.append("The held-out videos were dealt in halves, one to tune on and one to test on.")
    else:
        recordings = footage.held_out()
    validating = {each.group for each in recordings if each.split == "val"}
    twice = [each for each in recordings if each.split == "test" and each.group in validating]
    refuse("These test videos share a patient or a frame with a validation video", twice)

    if source:
        patients = set(source.dataset.split("train").patient.str.casefold())
        shared = [each for each in recordings if each.patients & patients]
        refuse("These videos share a patient with training", shared)

    known = {name.casefold() for name in task.classes}
    if others := [name for name in footage.dataset.classes if name.casefold() not in known]:
        notes.append(f"Frames of {len(others)} classes that {task.name} lacks were not scored.")
    return [r for r in recordings if any(e.label.casefold() in known for e in r.item.entries)]


def refuse(title: str, recordings: Sequence[Recording]) -> None:
    images.refuse(title, [Case("", each.row, each.item.name) for each in recordings])
