"""The embedded store: MLflow on SQLite, with its artifacts beside it, in one folder."""

import os
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from expertbank.errors import UsageError
from expertbank.files import atomic_write, remove_drafts

SQLITE = "sqlite:///"
LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class EmbeddedStore:
    database: Path

    def __post_init__(self) -> None:
        if re.search(r"\?|%[0-9A-Fa-f]{2}", str(self.database)):
            raise UsageError(
                f"MLflow would read {self.database} as an address, with a query or an escape in "
                "it. Set EXPERTBANK_HOME to a path without '?' and '%'.",
                anonymous=True,
            )

    @property
    def uri(self) -> str:
        return f"{SQLITE}{self.database}"

    @property
    def artifacts(self) -> Path:
        return self.database.with_name("artifacts")

    def prepare(self) -> None:
        """Create the store, or follow it if its folder was moved or copied."""
        marker = self.database.with_suffix(".location")
        here = self.artifacts.as_uri()
        if self.database.exists() and marker.exists() and marker.read_text() == here:
            return
        self.database.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.database.with_suffix(".setup")):
            if not self.database.exists():
                self._create()
            elif marker.exists() and (before := marker.read_text()):
                self._relocate(before, here)
            marker.write_text(here)

    def _create(self) -> None:
        """Build the database aside, so that no reader and no later run meets half a schema."""
        from mlflow import MlflowClient

        remove_drafts(self.database)
        with atomic_write(self.database) as draft:
            MlflowClient(f"{SQLITE}{draft}").search_experiments()

    def _relocate(self, before: str, here: str) -> None:
        """Rewrite MLflow's absolute paths, or a copy would write into the store it came from."""
        with closing(sqlite3.connect(self.database)) as connection, connection:
            for table, column in LOCATION_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:before) + 1) "
                    f"WHERE substr({column}, 1, length(:before)) = :before",
                    {"before": before, "here": here},
                )


def locate(home: Path | str | None) -> tuple[str, Path, EmbeddedStore | None]:
    """Return the registry's address, the home folder, and the embedded store if it is one.

    An explicit `home` wins over `MLFLOW_TRACKING_URI`, and that wins over `EXPERTBANK_HOME`.
    """
    folder = Path(home or os.environ.get("EXPERTBANK_HOME") or ".expertbank").expanduser()
    uri = (not home and os.environ.get("MLFLOW_TRACKING_URI")) or f"{SQLITE}{folder / 'mlflow.db'}"
    if not uri.startswith(SQLITE):
        return uri, folder, None
    store = EmbeddedStore(Path(uri.removeprefix(SQLITE)).resolve())
    return store.uri, store.database.parent, store
