"""The embedded store's database, which holds absolute paths and so must follow its folder."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from expertbank import disks
from expertbank.errors import UsageError
from expertbank.files import atomic_write, remove_drafts

SQLITE = "sqlite:///"
MARKER = ".location"
"""The suffix of the file that says where the database takes its artifacts to be."""
BUSY_SECONDS = 15
LEAST_ROOM = 20_000_000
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

    @staticmethod
    def is_at(database: Path) -> bool:
        return database.is_file() and database.with_suffix(MARKER).is_file()

    @property
    def uri(self) -> str:
        return f"{SQLITE}{self.database}"

    @property
    def artifacts(self) -> Path:
        return self.database.with_name("artifacts")

    @property
    def former_place(self) -> str | None:
        """The address that the database gives its artifacts, if they have moved from there."""
        recorded = self._marker.read_text() if self._marker.exists() else ""
        return recorded if recorded not in ("", self.artifacts.as_uri()) else None

    @property
    def is_writable(self) -> bool:
        parts = (self._nearest_folder, self.database, self.artifacts)
        return all(os.access(part, os.W_OK) for part in parts if part.exists())

    def resolve(self, address: str) -> str:
        """Return where an address from the database lies now."""
        before = self.former_place
        if before and address.startswith(before):
            return self.artifacts.as_uri() + address.removeprefix(before)
        return address

    def open(self) -> str:
        """Prepare the store, and return the address for a client that uses `resolve`.

        An address that names its driver skips the plugin, which would refuse a read-only copy.
        """
        self.prepare()
        return f"sqlite+pysqlite:///{self.database}" if self.former_place else self.uri

    def prepare(self) -> None:
        """Create the store or, unless it is read-only, follow it to where it is now."""
        if self.database.exists():
            with self.connection() as connection:  # MLflow would try again for minutes.
                connection.execute("PRAGMA schema_version")
            if not self.is_writable or (self._marker.exists() and not self.former_place):
                return
        self.database.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.database.with_suffix(".setup")):
            if not self.database.exists():
                self._create()
            elif before := self.former_place:
                self._relocate(before, self.artifacts.as_uri())
            with atomic_write(self._marker) as draft:
                draft.write_text(self.artifacts.as_uri())

    def require_writable(self) -> None:
        """Refuse a store that is read-only, or that another program keeps locked."""
        if not self.is_writable:
            raise UsageError(
                f"The registry in {self.database.parent} is read-only for you, so it can predict "
                f"but cannot change. {disks.GAIN_ACCESS}",
                anonymous=True,
            )
        if self.database.exists():
            with self.connection() as connection:
                connection.execute("BEGIN EXCLUSIVE")

    def require_room(self, size: int) -> None:
        disks.require_room(self._nearest_folder, size + LEAST_ROOM, str(self.database.parent))

    @property
    def _marker(self) -> Path:
        return self.database.with_suffix(MARKER)

    @property
    def _nearest_folder(self) -> Path:
        """The store's folder or, if there is none yet, the one in which it will be made."""
        return next(filter(Path.exists, self.database.parents))

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        connection = sqlite3.connect(self.database, timeout=BUSY_SECONDS)
        with closing(connection), connection:
            yield connection

    def _create(self) -> None:
        """Build the database aside, so that no reader and no later run meets half a schema."""
        from mlflow import MlflowClient

        remove_drafts(self.database)
        with atomic_write(self.database) as draft:
            MlflowClient(f"{SQLITE}{draft}").search_experiments()

    def _relocate(self, before: str, here: str) -> None:
        """Rewrite MLflow's absolute paths, or a copy would write into the store it came from."""
        with self.connection() as connection:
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
