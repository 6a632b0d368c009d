"""The files of one run, wherever MLflow keeps them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from posixpath import dirname
from typing import Any

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from expertbank.errors import ExpertbankError
from expertbank.parallel import map_ahead

MODEL, REPORT, OUTLINE, EXPERTS = "model", "report.html", "outline.json", "experts"
"""`experts/TASK` keeps a task's expert when its version's model has been erased."""
THROUGH_SERVER = ("mlflow-artifacts:", "http:", "https:")
UPLOADS_AT_ONCE = 8


@dataclass(frozen=True)
class Artifacts:
    uri: str
    tracking_uri: str
    explain_errors: Callable[[], AbstractContextManager[None]]

    @property
    def folder(self) -> Path | None:
        """Where the files lie, if that is on this machine."""
        return Path.from_uri(self.uri) if self.uri.startswith("file:") else None

    def names(self, folder: str = "") -> list[str]:
        """Return the files and folders directly within a folder, by their names in the run."""
        return [each.path for each in self._list(folder)]

    def has(self, name: str) -> bool:
        return name in self.names(dirname(name))

    def size(self, folder: str) -> int:
        """Return the bytes below a folder. A server gives no size for an empty file."""
        listed = self._list(folder)
        return sum(self.size(each.path) if each.is_dir else each.file_size or 0 for each in listed)

    def fetch(self, name: str, scratch: Path) -> Path:
        """Return a file or a folder, only to be read. It is copied only if it is not on disk."""
        return self.folder / name if self.folder else self.download(name, scratch)

    def download(self, name: str, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        with self.explain_errors():
            self._repository.download_artifacts(name, str(folder))
        return folder / name

    def upload(self, path: Path, name: str) -> None:
        """Store a folder or a file. A file must have that name already."""
        with self.explain_errors():
            if not path.is_dir():
                self._repository.log_artifact(str(path), dirname(name) or None)
            elif self.uri.startswith(THROUGH_SERVER):
                self._upload_side_by_side(path, name)
            else:
                self._repository.log_artifacts(str(path), name)

    def _upload_side_by_side(self, folder: Path, name: str) -> None:
        """A model has hundreds of small files, and MLflow would wait for each one's answer."""
        send = self._repository.log_artifact

        def upload(file: Path) -> None:
            send(str(file), Path(name, file.parent.relative_to(folder)).as_posix())

        list(map_ahead(upload, filter(Path.is_file, folder.rglob("*")), workers=UPLOADS_AT_ONCE))

    def delete(self, name: str) -> None:
        """Delete a file or a folder, if it is there. MLflow does not notice when S3 refuses."""
        if self.has(name):
            with self.explain_errors():
                self._repository.delete_artifacts(name)
            if self._holds_file(name):
                raise ExpertbankError(
                    f"{self.uri}/{name} could not be deleted. Allow the registry to delete in its "
                    "store, and run the command again.",
                    anonymous=True,
                )

    def _holds_file(self, name: str) -> bool:
        """Some stores go on listing a folder that is empty."""
        found = [each for each in self._list(dirname(name)) if each.path == name]
        return any(not each.is_dir or self.size(name) for each in found)

    def _list(self, folder: str) -> list[Any]:
        with self.explain_errors():
            return list(self._repository.list_artifacts(folder or None))

    @cached_property
    def _repository(self) -> Any:
        return get_artifact_repository(self.uri, self.tracking_uri)
