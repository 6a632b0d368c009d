"""A version as an MLflow `pyfunc` model. It reads only the bytes that a request carries."""

import base64
import binascii
import io
import shutil
import warnings
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import asdict, fields
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from expertbank import inference
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import Prediction
from expertbank.bank.storage.manifest import BANK_FOLDER
from expertbank.bank.storage.serialization import load_bank
from expertbank.data import limits
from expertbank.data.decoding import media
from expertbank.data.decoding.frames import Frame, UnreadableError
from expertbank.data.sources.listing import Item
from expertbank.errors import UsageError

REQUIREMENTS = (
    "av", "imagecodecs", "lazy-loader", "mlflow", "numpy", "onnxruntime", "pandas",
    "pillow", "pydicom", "safetensors", "timm", "torch", "torchvision",
)  # fmt: skip
SIGNATURE = ModelSignature(
    inputs=Schema([ColSpec("binary", "image"), ColSpec(AnyType(), "continuum", required=False)]),
    outputs=Schema([
        ColSpec("long", "row"),
        ColSpec("string", "label", required=False),
        ColSpec("string", "nearest"),
        ColSpec("string", "task"),
        ColSpec("double", "confidence"),
        ColSpec("boolean", "unknown"),
        ColSpec("string", "domain"),
        ColSpec("long", "frame", required=False),
        ColSpec("double", "time", required=False),
    ]),
    params=ParamSchema([
        ParamSpec("router", "string", "blend"),
        ParamSpec("task", "string", ""),
        ParamSpec("domain", "string", ""),
        ParamSpec("per_frame", "boolean", False),
    ]),
)  # fmt: skip


def save(bank: Path, model: Path) -> None:
    """Write an MLflow model. It carries this package's code, so public packages can load it."""
    # An input example would be a patient's image.
    warnings.filterwarnings("ignore", ".*An input example was not provided")
    mlflow.pyfunc.save_model(
        model,
        loader_module=__name__,
        code_paths=[str(Path(__file__).parents[1])],
        signature=SIGNATURE,
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
    )
    shutil.copytree(bank, model / BANK_FOLDER)


def _load_pyfunc(model: str) -> "ServedBank":
    """MLflow calls this. Every stored version names this module, so it must not move."""
    return ServedBank(load_bank(Path(model, BANK_FOLDER)))


class ServedBank:
    """The object whose `predict` MLflow calls."""

    def __init__(self, bank: Bank) -> None:
        self.bank = bank

    def predict(self, table: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return a row for each image or frame. The column `row` is the request's row, from 0."""
        try:
            results = self._predict(table, **params or {})
        except UsageError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        columns = ["row", *(field.name for field in fields(Prediction))]
        if any(origin.frame is not None for origin, _ in results.predictions):
            columns += ["frame", "time"]
        rows = [
            {"row": origin.key, **asdict(prediction), "frame": origin.frame, "time": origin.time}
            for origin, prediction in results.predictions
        ]
        # The columns hold objects, so that a missing label or frame is null in JSON, and not NaN.
        result = pd.DataFrame(rows, columns=columns, dtype=object)
        return result.astype({"row": int, "confidence": float, "unknown": bool})

    def _predict(
        self,
        table: pd.DataFrame,
        router: Any = "blend",
        task: str = "",
        domain: str = "",
        per_frame: bool = False,
    ) -> inference.FileResults[int]:
        if len(table) > limits.REQUEST_IMAGES:
            raise UsageError(f"A request may hold {limits.REQUEST_IMAGES:,} images or frames.")
        continua = table.get("continuum", [None] * len(table))
        inputs = (
            inference.Input(row, Item("", [], partial(_frames, image)), _continuum(name))
            for row, (image, name) in enumerate(zip(table["image"], continua, strict=True))
        )
        bank = inference.restrict(self.bank, router, task, domain)
        results = inference.predict_files(
            bank, inputs, router, per_frame=per_frame, most_images=limits.REQUEST_IMAGES
        )
        if results.unreadable:
            faults = [f"row {row} {reason}" for row, reason in results.unreadable.items()]
            raise UsageError(f"'image' must hold a file's bytes, but {'; '.join(faults[:10])}.")
        return results


def _frames(image: object) -> Iterator[Frame]:
    """Decode one cell. MLflow undoes base64 in its `dataframe_*` formats, but not in the others."""
    data = image.encode() if isinstance(image, str) else image
    if not isinstance(data, bytes | bytearray):
        raise UnreadableError("is empty")
    with suppress(binascii.Error):
        data = base64.b64decode(data.translate(None, b"\r\n"), validate=True)
    return media.read(io.BytesIO(data))


def _continuum(name: Any) -> Hashable | None:
    """Rows with the same name form a continuum. A row without one stands alone."""
    if not pd.api.types.is_scalar(name):
        raise UsageError("'continuum' must hold a name or a number.")
    return None if pd.isna(name) or name is False or name == "" else str(name)
