"""Makes MLflow's own commands follow a store that was moved or copied.

MLflow finds these functions through the package's entry points, and calls them to open any SQLite
database. Without them, `mlflow gc` in a copy would delete the original's files.
"""

from pathlib import Path
from typing import Any

from expertbank.registry.embedded.store import SQLITE, EmbeddedStore


def tracking_store(store_uri: str, artifact_uri: str | None) -> Any:
    from mlflow.tracking._tracking_service.utils import _get_sqlalchemy_store

    _follow(store_uri)
    return _get_sqlalchemy_store(store_uri, artifact_uri)


def registry_store(store_uri: str) -> Any:
    from mlflow.tracking._model_registry.utils import _get_sqlalchemy_store

    _follow(store_uri)
    return _get_sqlalchemy_store(store_uri)


def _follow(uri: str) -> None:
    from mlflow import MlflowException

    database = Path(uri.removeprefix(SQLITE).partition("?")[0]).resolve()
    if not uri.startswith(SQLITE) or not EmbeddedStore.is_at(database):
        return
    store = EmbeddedStore(database)
    store.prepare()
    if store.former_place:
        raise MlflowException(
            f"The registry in {database.parent} is a read-only copy, in which MLflow would use the "
            f"files of {store.former_place}. Make it writable, or use expertbank's own commands."
        )
