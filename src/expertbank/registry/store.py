"""One bank's registered model, in the embedded store or on an MLflow server."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from mlflow import MlflowClient, MlflowException
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import RegisteredModel
from mlflow.utils.file_utils import local_file_uri_to_path

from expertbank.bank.storage.manifest import BANK_FOLDER
from expertbank.errors import ExpertbankError, OutageError, UsageError
from expertbank.registry.embedded import SQLITE, EmbeddedStore
from expertbank.registry.version import Version
from expertbank.settings import DEFAULT_BANK, require_name

CHAMPION, CHALLENGER = "champion", "challenger"
MODEL_FOLDER, REPORT = "model", "report.html"
PAGE = 1000
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
"""Or MLflow's pages open on the traces of a language model."""
DESCRIPTION = (
    "An expert bank. `@champion` is the version in use, and `@challenger` one that was refused "
    "or that waits for approval. Each version's run has a `report.html` among its artifacts. "
    "Change the champion with `expertbank promote`, `rollback` or `retire`."
)
CLIENT_LIBRARIES = {"mlflow", "sqlalchemy", "sqlite3", "requests", "urllib3", "boto3", "botocore"}

# MLflow's own seven retries would wait four minutes for a server that is down.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")
for _logger in ("mlflow.store", "mlflow.utils.uv_utils", "alembic"):
    logging.getLogger(_logger).setLevel(logging.WARNING)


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
        return str(self.embedded.database) if self.embedded else _without_password(self.uri)

    @cached_property
    def client(self) -> MlflowClient:
        if self.embedded:
            self.embedded.prepare()
        return MlflowClient(self.uri, self.uri)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the failures of MLflow, and of the stores behind it, into messages."""
        try:
            yield
        except Exception as error:
            if type(error).__module__.partition(".")[0] not in CLIENT_LIBRARIES:
                raise
            is_refusal = isinstance(error, MlflowException) and error.get_http_status_code() < 500
            kind = ExpertbankError if is_refusal or self.embedded else OutageError
            reason = _without_password(str(error).partition("\n")[0])
            raise kind(f"The registry at {self} failed: {reason}") from error

    def model(self) -> RegisteredModel | None:
        if self.embedded and not self.embedded.database.exists():
            return None
        with self.explained(), _unless("RESOURCE_DOES_NOT_EXIST"):
            return self.client.get_registered_model(self.name)
        return None

    def require_model(self) -> None:
        if self.model() is None:
            raise UsageError(
                f"There is no bank {self.name!r} in {self} yet. Learn a task first: "
                "expertbank learn SOURCE --task NAME"
            )

    def ensure_model(self, tags: dict[str, str]) -> None:
        """Tags that the model has already stay as they are."""
        if self.model() is None:
            with self.explained(), _unless("RESOURCE_ALREADY_EXISTS"):
                self.client.create_registered_model(self.name, tags, DESCRIPTION)
        model = self.model()
        for key in tags.keys() - (model.tags if model else {}):
            with self.explained():
                self.client.set_registered_model_tag(self.name, key, tags[key])

    def aliases(self) -> dict[str, int]:
        model = self.model()
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def drop_alias(self, alias: str, version: Version) -> None:
        if self.aliases().get(alias) == version.number:
            with self.explained():
                self.client.delete_registered_model_alias(self.name, alias)

    def find(self, reference: str | int = CHAMPION) -> Version | None:
        """By number or alias."""
        number = str(self.aliases().get(str(reference).removeprefix("@"), reference))
        if number.isdecimal() and self.model():
            with self.explained(), _unless("RESOURCE_DOES_NOT_EXIST"):
                found = self.client.get_model_version(self.name, number)
                return Version.of(found, found.aliases)
        return None

    def get(self, reference: str | int = CHAMPION) -> Version:
        if version := self.find(reference):
            return version
        self.require_model()
        if reference == CHAMPION:
            raise UsageError(f"The bank {self.name!r} has no champion. See 'expertbank history'.")
        raise UsageError(f"The bank {self.name!r} has no version or alias {reference!r}.")

    def versions(self, where: str = "") -> list[Version]:
        """Oldest first."""
        aliases, query = self.aliases(), f"name = '{self.name}'{where}"
        with self.explained():
            found = page = self.client.search_model_versions(query, PAGE)
            while page.token:
                page = self.client.search_model_versions(query, PAGE, page_token=page.token)
                found.extend(page)
        return [
            Version.of(each, [alias for alias in aliases if aliases[alias] == int(each.version)])
            for each in sorted(found, key=lambda each: int(each.version))
        ]

    def made_by(self, request: str) -> Version | None:
        found = self.versions(f" AND tags.request = '{request}'") if request else []
        return found[-1] if found else None

    def metrics(self, version: Version) -> dict[str, float]:
        with self.explained():
            return dict(self.client.get_run(version.run_id).data.metrics)

    def all_metrics(self) -> dict[str, dict[str, float]]:
        """Of every run of the bank, by its id."""
        with self.explained():
            runs = self.client.search_runs([self.experiment()], max_results=PAGE)
        return {run.info.run_id: run.data.metrics for run in runs}

    def has_artifact(self, version: Version, name: str) -> bool:
        with self.explained():
            return any(each.path == name for each in self.client.list_artifacts(version.run_id))

    def download(self, version: Version, folder: Path) -> Path:
        """The version's bank: in place if the store is on this disk, and else below `folder`."""
        source = f"{version.source}/{BANK_FOLDER}"
        if self.embedded and source.startswith("file:"):
            return Path(local_file_uri_to_path(source))
        with self.explained():
            return Path(download_artifacts(source, dst_path=str(folder), tracking_uri=self.uri))

    def download_artifact(self, version: Version, name: str, folder: Path) -> Path:
        """Copy a file or a folder of the version's run into `folder`."""
        folder.mkdir(parents=True, exist_ok=True)
        with self.explained():
            self.client.download_artifacts(version.run_id, name, str(folder))
        return folder / name

    def experiment(self) -> str:
        """The id of the experiment that holds the bank's runs. It is created if it is missing."""
        with self.explained():
            if self.client.get_experiment_by_name(self.name) is None:
                with _unless("RESOURCE_ALREADY_EXISTS"):
                    location = self.embedded.artifacts.as_uri() if self.embedded else None
                    self.client.create_experiment(self.name, location, EXPERIMENT_TAGS)
            experiment = self.client.get_experiment_by_name(self.name)
            assert experiment
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def artifact_root(self) -> str:
        with self.explained():
            return str(self.client.get_experiment(self.experiment()).artifact_location)


@contextmanager
def _unless(code: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


def _without_password(text: str) -> str:
    return re.sub(r"//[^/\s]*@", "//", text)
