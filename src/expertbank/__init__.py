"""Learn medical imaging tasks one at a time, without keeping old images.

The verbs of the command line are this package's functions. Each is imported when first used.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from expertbank.api.demo import demo as demo
    from expertbank.api.evaluate import evaluate as evaluate
    from expertbank.api.learn import learn as learn
    from expertbank.api.learn import suite as suite
    from expertbank.api.learn import validate as validate
    from expertbank.api.predict import predict as predict
    from expertbank.api.versions import status as status

__version__ = "0.1.0"

NO_USAGE_REPORTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "DVC_NO_ANALYTICS": "1",
}
for _name, _value in NO_USAGE_REPORTS.items():
    os.environ.setdefault(_name, _value)

_MODULES = {
    "demo": "demo",
    "learn": "learn",
    "validate": "learn",
    "suite": "learn",
    "predict": "predict",
    "evaluate": "evaluate",
    "status": "versions",
}
__all__ = [*_MODULES]  # noqa: PLE0604


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"expertbank.api.{_MODULES[name]}"), name)
