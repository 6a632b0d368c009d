"""Keeps loaded whichever version an alias names."""

import threading
import time
from typing import Any, NoReturn

import pandas as pd
from mlflow import MlflowException
from mlflow.protos.databricks_pb2 import TEMPORARILY_UNAVAILABLE

from expertbank import progress
from expertbank.errors import UsageError, for_log
from expertbank.registry.references import Registered
from expertbank.registry.served import ServedBank
from expertbank.registry.version import Version
from expertbank.scratch import scratch


class Follower:
    """Once it knows that the alias has moved, it never answers with the earlier version again.

    Requests wait while the new one loads, and are refused if that fails. While the registry cannot
    be asked, it goes on with the version that it has.
    """

    def __init__(self, source: Registered) -> None:
        self._source = source
        self._loading = threading.Lock()
        self._served: ServedBank | None = None
        self._run_id = self._remark = ""

    @property
    def is_ready(self) -> bool:
        return self._served is not None

    def predict(self, table: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        with self._loading:
            served = self._served
        if served is None:
            raise MlflowException(self._remark, TEMPORARILY_UNAVAILABLE)
        return served.predict(table, params)

    def follow(self, interval: float) -> NoReturn:
        while True:
            time.sleep(interval)
            self.look()

    def look(self) -> None:
        try:
            version = self._source.registry.get(self._source.reference)
            version.require_weights()
        except UsageError as error:
            self._served = None
            self._say(f"There is no version to answer with. {error}")
        except Exception as error:  # The next look may succeed, and none may be missed.
            self._say(f"Cannot tell whether the version has changed. {for_log(error)}")
        else:
            self._answer_with(version)

    def _answer_with(self, version: Version) -> None:
        try:
            if self._served is None or version.run_id != self._run_id:
                self._load(version)
            self._say(f"Answering with version {version.number} ({', '.join(version.tasks)})")
        except Exception as error:
            self._say(f"Version {version.number} cannot be loaded. {for_log(error)}")

    def _load(self, version: Version) -> None:
        with self._loading:
            try:
                with scratch() as folder:
                    self._served = ServedBank(*self._source.load(version, folder))
            except BaseException:
                self._served = None
                raise
        self._run_id = version.run_id

    def _say(self, remark: str) -> None:
        if remark != self._remark:
            progress.announce(remark)
        self._remark = remark
