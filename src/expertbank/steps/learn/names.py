"""What a task's name and its domain's name mean for the champion, before anything is trained."""

from pathlib import Path

from expertbank.bank.recipes import RECIPES
from expertbank.bank.storage import manifest
from expertbank.bank.storage.layout import domains_by_task
from expertbank.bank.task import Task
from expertbank.data.dataset import Dataset
from expertbank.errors import DataError
from expertbank.steps.request import LearnRequest


def named_domain(request: LearnRequest, data: Dataset) -> str | None:
    """Return the domain that the request names, or else the source's `task.yaml`."""
    return request.domain or data.origin.choices.domain


def known_domain(request: LearnRequest, data: Dataset, parent: Path) -> str | None:
    """Return the task's domain, unless its images must decide. A replacement stays where it is."""
    if (named := named_domain(request, data)) or not _namesake(request, parent):
        return named
    return domains_by_task(parent)[request.task]


def others_in_domain(request: LearnRequest, data: Dataset, parent: Path) -> list[Task]:
    """Return the champion's other tasks in the task's domain, if that is known yet."""
    if (domain := known_domain(request, data, parent)) is None:
        return []
    held = {
        task for task, d in domains_by_task(parent).items() if d.casefold() == domain.casefold()
    }
    return [task for task in manifest.tasks(parent) if task.name in held - {request.task}]


def is_learned(request: LearnRequest, data: Dataset, parent: Path) -> bool:
    """Tell whether the bank holds this task already, with the same data, settings and domain."""
    held, named = _namesake(request, parent), named_domain(request, data)
    recorded = RECIPES[request.settings.recipe].record(request.settings)
    if held is None or not held.was_learned_from(data.digest, recorded):
        return False
    return named is None or named.casefold() == domains_by_task(parent)[held.name].casefold()


def require_free_name(request: LearnRequest, data: Dataset, parent: Path) -> None:
    """Refuse other data under a used name, as the images that it would displace may be gone."""
    held = _namesake(request, parent)
    if held and held.digest != data.digest and not (request.replace or data.origin.choices.replace):
        raise DataError(
            f"The bank has a task {request.task} already, which learned other data. To add this "
            "data to what it knows, give it a new task name. If it holds the old images too, or "
            "what they taught is to be discarded, pass --replace, or write 'replace: true' in the "
            "source's task.yaml.",
            anonymous=True,
        )


def _namesake(request: LearnRequest, parent: Path) -> Task | None:
    return next((task for task in manifest.tasks(parent) if task.name == request.task), None)
