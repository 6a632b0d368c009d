"""One bank's registered model, in the embedded store or on an MLflow server."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.utils.file_utils import local_file_uri_to_path

from expertbank.bank.manifest import BANK_FOLDER
from expertbank.errors import ExpertbankError, OutageError, UsageError
from expertbank.registry.embedded import SQLITE, EmbeddedStore
from expertbank.settings import DEFAULT_BANK, require_name

CHAMPION, CHALLENGER = "champion", "challenger"
MODEL_FOLDER = "model"

# MLflow's own seven retries would wait four minutes for a server that is down.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")
for _logger in ("mlflow.store", "mlflow.utils.uv_utils", "alembic"):
    logging.getLogger(_logger).setLevel(logging.WARNING)


@dataclass(frozen=True)
class Version:
    number: int
    tasks: list[str]
    parent: int | None
    verdict: str
    reasons: list[str]
    warnings: list[str]
    run_id: str
    source: str

    @classmethod
    def of(cls, version: ModelVersion) -> Self:
        tags = version.tags
        if "tasks" not in tags:
            raise UsageError(f"Version {version.version} of {version.name} is not an expert bank.")
        return cls(
            number=int(version.version),
            tasks=json.loads(tags["tasks"]),
            parent=int(tags["parent"]) if tags["parent"].isdigit() else None,
            verdict=tags["verdict"],
            reasons=json.loads(tags["reasons"]),
            warnings=json.loads(tags["warnings"]),
            run_id=version.run_id or "",
            source=version.source or "",
        )


class Registry:
    def __init__(self, name: str = DEFAULT_BANK, home: Path | str | None = None) -> None:
        """An explicit `home` wins over `MLFLOW_TRACKING_URI`, and that over `EXPERTBANK_HOME`."""
        self.name = require_name("bank", name)
        uri = None if home else os.environ.get("MLFLOW_TRACKING_URI")
        self.home = Path(home or os.environ.get("EXPERTBANK_HOME") or ".expertbank").expanduser()
        uri = uri or f"{SQLITE}{self.home / 'mlflow.db'}"
        self.embedded = None
        if uri.startswith(SQLITE):
            self.embedded = EmbeddedStore(Path(uri.removeprefix(SQLITE)).resolve())
            self.home = self.embedded.database.parent
        self.uri = self.embedded.uri if self.embedded else uri

    def __str__(self) -> str:
        """Without any password that the URI holds."""
        return str(self.embedded.database) if self.embedded else re.sub(r"//[^/]*@", "//", self.uri)

    @cached_property
    def client(self) -> MlflowClient:
        if self.embedded:
            self.embedded.prepare()
        return MlflowClient(self.uri, self.uri)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns MLflow's failures into messages that name the registry."""
        try:
            yield
        except MlflowException as error:
            status = error.get_http_status_code()
            kind = OutageError if status >= 500 and not self.embedded else ExpertbankError
            reason = error.message.partition("\n")[0]
            raise kind(f"The registry at {self} failed: {reason}") from error

    def model(self) -> RegisteredModel | None:
        if self.embedded and not self.embedded.database.exists():
            return None
        with self.explained(), _unless_missing():
            return self.client.get_registered_model(self.name)
        return None

    def find(self, reference: str | int = CHAMPION) -> Version | None:
        """By number or alias."""
        if (model := self.model()) is None:
            return None
        number = str(model.aliases.get(str(reference).removeprefix("@"), reference))
        if number.isdecimal():
            with self.explained(), _unless_missing():
                return Version.of(self.client.get_model_version(self.name, number))
        return None

    def get(self, reference: str | int = CHAMPION) -> Version:
        if version := self.find(reference):
            return version
        if self.model() is None:
            raise UsageError(
                f"There is no bank {self.name!r} in {self} yet. Learn a task first: "
                "expertbank learn SOURCE --task NAME"
            )
        what = "champion" if reference == CHAMPION else f"version or alias {reference!r}"
        raise UsageError(f"The bank {self.name!r} has no {what}.")

    def made_by(self, request: str) -> Version | None:
        with self.explained():
            found = self.client.search_model_versions(
                f"name = '{self.name}' AND tags.request = '{request}'"
            )
        return Version.of(found[0]) if found else None

    def metrics(self, version: Version) -> dict[str, float]:
        with self.explained():
            return dict(self.client.get_run(version.run_id).data.metrics)

    def download(self, version: Version, folder: Path) -> Path:
        """The version's bank: in place if the store is on this disk, and else below `folder`."""
        source = f"{version.source}/{BANK_FOLDER}"
        if self.embedded and source.startswith("file:"):
            return Path(local_file_uri_to_path(source))
        with self.explained():
            return Path(download_artifacts(source, dst_path=str(folder), tracking_uri=self.uri))

    def experiment(self) -> str:
        """Of the bank's runs. Call it under the lock, as it may create one."""
        if experiment := self.client.get_experiment_by_name(self.name):
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(experiment.experiment_id)
            return str(experiment.experiment_id)
        location = self.embedded.artifacts.as_uri() if self.embedded else None
        return self.client.create_experiment(self.name, location)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Aliases have no compare-and-swap, so two runs that extend one champion take turns."""
        self.home.mkdir(parents=True, exist_ok=True)
        with FileLock(self.home / f"{self.name}.lock"):
            yield


@contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
