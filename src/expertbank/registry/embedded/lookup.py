"""Finds a version's files in the embedded store without MLflow, which takes seconds to import."""

from pathlib import Path

from expertbank.registry.embedded.store import EmbeddedStore

QUERY = """
    SELECT version, source FROM model_versions AS v
    WHERE name = :name AND source LIKE 'file:%'
      AND version = coalesce(
        (SELECT version FROM registered_model_aliases WHERE name = :name AND alias = :alias),
        :number)
      AND NOT EXISTS (
        SELECT * FROM model_version_tags
        WHERE name = :name AND version = v.version AND key = 'weights')
"""


def find(store: EmbeddedStore, name: str, reference: str) -> tuple[int, Path] | None:
    """Return the number and the model's folder of a version or an alias that has its weights.

    In any other case, return None. MLflow is then asked, and says what is wrong.
    """
    if not EmbeddedStore.is_at(store.database):
        return None
    store.prepare()
    wanted = {"name": name, "alias": reference.removeprefix("@")}
    wanted["number"] = reference if reference.isdecimal() else ""
    with store.connection() as connection:
        for number, source in connection.execute(QUERY, wanted):
            return number, Path.from_uri(store.resolve(source))
    return None
