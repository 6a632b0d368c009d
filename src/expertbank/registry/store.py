"""One bank's registered model, in the embedded store or on an MLflow server."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Run, RunData, ViewType
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.store.entities import PagedList

from expertbank import disks
from expertbank.bank.storage import manifest
from expertbank.errors import DamagedBankError, ExpertbankError, OutageError, UsageError
from expertbank.registry import keys
from expertbank.registry.artifacts import MODEL, Artifacts
from expertbank.registry.embedded.store import locate
from expertbank.registry.version import REQUEST, UNREADABLE_TAG, Version
from expertbank.settings import CHAMPION, DEFAULT_BANK, require_name

PAGE = 1000
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
"""Without this, MLflow's pages would open on the view for a language model's traces."""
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
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # It logs what it raises.


class Registry:
    """Reads and writes one bank's registered model, and turns MLflow's failures into messages."""

    def __init__(self, name: str = DEFAULT_BANK, home: Path | str | None = None) -> None:
        self.name = require_name("bank", name)
        self.uri, self.home, self.embedded = locate(home)

    def __str__(self) -> str:
        return str(self.embedded.database) if self.embedded else _without_password(self.uri)

    @cached_property
    def client(self) -> MlflowClient:
        uri = self.embedded.open() if self.embedded else self.uri
        return MlflowClient(uri, uri)

    @contextmanager
    def explain_errors(self) -> Iterator[None]:
        """Turn the failures of MLflow, and of the stores behind it, into messages."""
        try:
            yield
        except ExpertbankError:
            raise
        except Exception as error:
            if self.embedded and (plain := disks.explained(error, f"the registry in {self.home}")):
                raise plain from error
            if type(error).__module__.partition(".")[0] not in CLIENT_LIBRARIES:
                raise
            is_refusal = isinstance(error, MlflowException) and error.get_http_status_code() < 500
            kind = ExpertbankError if is_refusal or self.embedded else OutageError
            reason = _without_password(str(error).partition("\n")[0])
            raise kind(f"The registry at {self} failed: {reason}", anonymous=True) from error

    def model(self) -> RegisteredModel | None:
        with self.explain_errors(), _unless("RESOURCE_DOES_NOT_EXIST"), suppress(FileNotFoundError):
            if self.embedded:
                self.embedded.database.stat()  # Unlike `exists`, this tells of a closed folder.
            return self.client.get_registered_model(self.name)
        return None

    def require_model(self) -> None:
        if self.model() is None:
            raise UsageError(
                f"There is no bank {self.name!r} in {self} yet. Learn a task first: "
                "expertbank learn SOURCE --task NAME",
                anonymous=True,
            )

    def ensure_model(self, tags: dict[str, str]) -> None:
        """Create the registered model if it is missing, and give it the tags that it lacks."""
        if self.model() is None:
            with self.explain_errors(), _unless("RESOURCE_ALREADY_EXISTS"):
                self.client.create_registered_model(self.name, tags, DESCRIPTION)
        model = self.model()
        for key in tags.keys() - (model.tags if model else {}):
            self.set_model_tag(key, tags[key])

    def aliases(self) -> dict[str, int]:
        model = self.model()
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def set_alias(self, alias: str, version: Version) -> None:
        with self.explain_errors():
            self.client.set_registered_model_alias(self.name, alias, str(version.number))

    def set_tag(self, version: Version, key: str, value: str) -> None:
        with self.explain_errors():
            self.client.set_model_version_tag(self.name, str(version.number), key, value)

    def set_model_tag(self, key: str, value: str) -> None:
        with self.explain_errors():
            self.client.set_registered_model_tag(self.name, key, value)

    def drop_alias(self, alias: str, version: Version) -> None:
        if self.aliases().get(alias) == version.number:
            with self.explain_errors():
                self.client.delete_registered_model_alias(self.name, alias)

    def find(self, reference: str | int = CHAMPION) -> Version | None:
        """Return the version with this number or alias, if there is one."""
        number = str(self.aliases().get(str(reference).removeprefix("@"), reference))
        if number.isdecimal() and self.model():
            with self.explain_errors(), _unless("RESOURCE_DOES_NOT_EXIST"):
                found = self.client.get_model_version(self.name, number)
                if version := self._read(found, found.aliases):
                    return version
                raise UsageError(
                    f"Version {number} of {self.name} is not an expert bank.", anonymous=True
                )
        return None

    def get(self, reference: str | int = CHAMPION) -> Version:
        if version := self.find(reference):
            return version
        self.require_model()
        if reference == CHAMPION:
            raise UsageError(f"The bank {self.name!r} has no champion. See 'expertbank history'.")
        raise UsageError(f"The bank {self.name!r} has no version or alias {reference!r}.")

    def versions(self, where: str = "") -> list[Version]:
        """Return the versions that are expert banks, oldest first."""
        aliases, found = self.aliases(), self._stored_versions(f"name = '{self.name}'{where}")
        versions = (
            self._read(each, [alias for alias in aliases if aliases[alias] == int(each.version)])
            for each in found
        )
        return sorted(filter(None, versions), key=lambda version: version.number)

    def _read(self, stored: ModelVersion, aliases: Sequence[str]) -> Version | None:
        """Read a version. MLflow's pages can edit its tags, and then its run's copies are used."""
        with suppress(*UNREADABLE_TAG):
            return self._located(Version.of(stored, aliases))
        run = self._run(stored.run_id)
        with suppress(*UNREADABLE_TAG):
            return self._located(Version.of(stored, aliases, run.tags if run else None))
        return None

    def _located(self, version: Version) -> Version:
        return replace(version, source=self._resolve(version.source))

    def _resolve(self, address: str) -> str:
        return self.embedded.resolve(address) if self.embedded else address

    def made_by(self, request: str) -> Version | None:
        found = self.versions(f" AND tags.{REQUEST} = '{request}'") if request else []
        return found[-1] if found else None

    def metrics(self, version: Version) -> dict[str, float]:
        with self.explain_errors():
            return keys.restored(self.client.get_run(version.run_id).data.metrics)

    def runs(self, versions: Sequence[Version]) -> dict[int, RunData]:
        """Return the data of each version's run, by the version's number, unless it was purged."""
        with self.explain_errors():
            listed = self.client.search_runs([self.experiment()], max_results=PAGE)
        # A search misses a run that was deleted, or whose experiment was renamed.
        by_id = {run.info.run_id: run.data for run in listed}
        found = {v.number: by_id.get(v.run_id) or self._run(v.run_id) for v in versions}
        return {number: run for number, run in found.items() if run}

    def _run(self, run_id: str | None) -> RunData | None:
        with self.explain_errors(), _unless("RESOURCE_DOES_NOT_EXIST"):
            return self.client.get_run(run_id).data if run_id else None
        return None

    def unlisted_runs(self, where: str = "") -> list[Run]:
        """Return the bank's runs that no version lists: they broke off, or theirs was deleted."""
        return [run for run in self.all_runs(where) if not self.models_of(run.info.run_id)]

    def all_runs(self, where: str = "") -> list[Run]:
        """Return the bank's runs, also those that were deleted or moved in MLflow."""
        with self.explain_errors():
            experiments = _all(partial(self.client.search_experiments, ViewType.ALL))
            ids, query = [e.experiment_id for e in experiments], f"tags.bank = '{self.name}'{where}"
            return _all(partial(self.client.search_runs, ids, query, ViewType.ALL))

    def models_of(self, run_id: str) -> set[str]:
        """Return the registered models that list a run. MLflow can copy a version to another."""
        return {each.name for each in self._stored_versions(f"run_id = '{run_id}'")}

    def _stored_versions(self, query: str) -> list[ModelVersion]:
        with self.explain_errors():
            return _all(partial(self.client.search_model_versions, query))

    def artifacts(self, of: Version | Run) -> Artifacts:
        if isinstance(of, Run):
            uri = of.info.artifact_uri
        elif (uri := of.source.removesuffix(f"/{MODEL}")) == of.source:  # MLflow made this copy.
            with self.explain_errors():
                return self.artifacts(self.client.get_run(of.run_id))
        return Artifacts(self._resolve(uri), self.uri, self.explain_errors)

    def download(self, version: Version, folder: Path, *, with_weights: bool = True) -> Path:
        """Return the version's bank, where it lies on this disk or else copied below `folder`."""
        version.require_weights()
        artifacts, name = self.artifacts(version), f"{MODEL}/{manifest.BANK_FOLDER}"
        if with_weights:
            bank = artifacts.fetch(name, folder)
        else:
            bank = artifacts.fetch(f"{name}/{manifest.MANIFEST}", folder).parent
        with self.explain_damage(version):
            manifest.read(bank)
        return bank

    def verified(self, version: Version, folder: Path) -> Path:
        """Download the version's bank, and check every file against its digest."""
        bank = self.download(version, folder)
        with self.explain_damage(version):
            manifest.verify(bank)
        return bank

    @contextmanager
    def explain_damage(self, version: Version) -> Iterator[None]:
        """Say which version a damaged file belongs to, and how to go on without it."""
        try:
            yield
        except DamagedBankError as error:
            way_out = "Restore that file from a backup, or from a copy of the version"
            if CHAMPION in version.aliases:
                way_out += (
                    ". Versions may share a file. If another does not have this one, "
                    "'expertbank rollback' or 'promote' puts that version in use"
                )
            raise DamagedBankError(
                f"Version {version.number} of {self.name}, at {version.source}, is damaged: "
                f"{error.fault}. {way_out}.",
                anonymous=True,
            ) from error

    def experiment(self) -> str:
        """Return the id of the experiment for the bank's runs, and create it if it is missing."""
        with self.explain_errors():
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
        with self.explain_errors():
            return str(self.client.get_experiment(self.experiment()).artifact_location)


def _all[T](search: Callable[..., PagedList[T]]) -> list[T]:
    """Gather every page of one of MLflow's searches."""
    found = list(page := search(max_results=PAGE))
    while page.token:
        found.extend(page := search(max_results=PAGE, page_token=page.token))
    return found


@contextmanager
def _unless(code: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


def _without_password(text: str) -> str:
    return re.sub(r"//[^/\s]*@", "//", text)
