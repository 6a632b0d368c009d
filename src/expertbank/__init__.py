"""Learn medical imaging tasks one at a time, without keeping old images.

The verbs of the command line are this package's functions. Each is imported when first used.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from expertbank.api.adaptify import adaptify
    from expertbank.api.demo import demo
    from expertbank.api.dvc import stage
    from expertbank.api.evaluate import evaluate
    from expertbank.api.learn import backfill, learn, suite, validate
    from expertbank.api.moves import promote, retire, rollback
    from expertbank.api.predict import predict
    from expertbank.api.report import report
    from expertbank.api.reproduce import reproduce
    from expertbank.api.stream import stream
    from expertbank.api.versions import history, status
    from expertbank.trigger.watch import watch

__version__ = "0.1.0"

NO_USAGE_REPORTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "DVC_NO_ANALYTICS": "1",
}
for _name, _value in NO_USAGE_REPORTS.items():
    os.environ.setdefault(_name, _value)

__all__ = [
    "adaptify", "backfill", "demo", "evaluate", "history", "learn", "predict", "promote", "report",
    "reproduce", "retire", "rollback", "stage", "status", "stream", "suite", "validate", "watch",
]  # fmt: skip
_MODULES = {
    "api.adaptify": ["adaptify"],
    "api.demo": ["demo"],
    "api.evaluate": ["evaluate"],
    "api.learn": ["backfill", "learn", "suite", "validate"],
    "api.moves": ["promote", "retire", "rollback"],
    "api.predict": ["predict"],
    "api.report": ["report"],
    "api.reproduce": ["reproduce"],
    "api.stages": ["stage"],
    "api.stream": ["stream"],
    "api.versions": ["history", "status"],
    "trigger.watch": ["watch"],
}


def __getattr__(name: str) -> Any:
    for module, verbs in _MODULES.items():
        if name in verbs:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
