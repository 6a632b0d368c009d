"""A version as an MLflow `pyfunc` model. It reads only the bytes that a request carries."""

import base64
import binascii
import io
import shutil
import sys
import warnings
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import fields
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow import MlflowException
from mlflow.models import ModelSignature
from mlflow.protos.databricks_pb2 import TEMPORARILY_UNAVAILABLE
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType, Array, Map

from expertbank.bank import images
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import Prediction
from expertbank.bank.storage.manifest import BANK_FOLDER, version_in
from expertbank.bank.storage.serialization import load_bank
from expertbank.data import limits
from expertbank.data.decoding import media
from expertbank.data.decoding.faults import UnreadableError
from expertbank.data.decoding.frames import Frame
from expertbank.data.layouts.listing import Item
from expertbank.errors import NO_MEMORY, UsageError
from expertbank.inference.files import Input, Skipped, embedded
from expertbank.inference.predicting import Answer, FilePredictor, restrict

REQUIREMENTS = (
    "av", "imagecodecs", "lazy-loader", "loky", "mlflow", "nibabel", "numpy", "onnxruntime",
    "pandas", "pillow", "pydicom", "safetensors", "tifffile", "timm", "torch", "torchvision",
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
        ColSpec(Map(DataType.double), "probabilities"),
        ColSpec("double", "novelty"),
        ColSpec(Array(DataType.string), "flagged"),
        ColSpec("boolean", "refer"),
        ColSpec("long", "version", required=False),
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
NEVER_NULL = {"row": int, "confidence": float, "unknown": bool, "novelty": float, "refer": bool}
WITHOUT_NULL = {"label": "", "version": 0, "frame": -1, "time": -1.0}
"""What stands for a missing value in MLServer, which fails on an answer that has one."""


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
    return ServedBank(load_bank(Path(model, BANK_FOLDER)), version_in(Path(model)))


class ServedBank:
    """The object whose `predict` MLflow calls."""

    def __init__(self, bank: Bank, version: int | None) -> None:
        self.bank, self.version = bank, version

    def predict(self, table: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return a row for each image or frame. The column `row` is the request's row, from 0."""
        try:
            answers = self._predict(table, **params or {})
        except UsageError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        except MemoryError:
            raise MlflowException(NO_MEMORY, TEMPORARILY_UNAVAILABLE) from None
        columns: dict[str, list[Any]] = {
            "row": [int(origin.file.name) for origin, _ in answers],
            **{f.name: [getattr(each, f.name) for _, each in answers] for f in fields(Prediction)},
            "version": [self.version] * len(answers),
        }
        if any(origin.frame is not None for origin, _ in answers):
            columns |= {
                name: [getattr(at, name) for at, _ in answers] for name in ("frame", "time")
            }
        if "mlserver" in sys.modules:
            for name in WITHOUT_NULL.keys() & columns:
                columns[name] = [WITHOUT_NULL[name] if e is None else e for e in columns[name]]
        # A column without a type holds objects, so that what is missing is null in JSON, not NaN.
        types = NEVER_NULL | ({"version": int} if self.version else {})
        return pd.DataFrame(
            {name: pd.Series(each, dtype=types.get(name, object)) for name, each in columns.items()}
        )

    def _predict(
        self,
        table: pd.DataFrame,
        router: Any = "blend",
        task: str = "",
        domain: str = "",
        per_frame: bool = False,
    ) -> list[Answer]:
        _require_within(len(table), limits.REQUEST_IMAGES, "images or frames")
        _require_limits(files := list(map(_bytes, table["image"])))
        continua = table.get("continuum", [None] * len(table))
        inputs = (
            Input(str(row), Item("", [], partial(_frames, file)), _continuum(name))
            for row, (file, name) in enumerate(zip(files, continua, strict=True))
        )
        bank, skipped = restrict(self.bank, router, task, domain), Skipped()
        batches = embedded(bank, inputs, skipped, limits.REQUEST_IMAGES)
        with images.exclusive():
            by_file = FilePredictor(bank, router, per_frame).by_file(batches, skipped)
            answers = [answer for own in by_file for answer in own]
        if skipped.unreadable:
            faults = [f"row {row} {reason}" for row, reason in skipped.unreadable.items()]
            raise UsageError(f"'image' must hold a file's bytes, but {'; '.join(faults[:10])}.")
        return answers


def _bytes(image: object) -> bytes:
    """Return one cell's file. MLflow undoes base64 in its `dataframe_*` formats, but no others."""
    data = image.encode() if isinstance(image, str) else image
    if not isinstance(data, bytes | bytearray):
        return b""
    with suppress(binascii.Error):
        return base64.b64decode(data.replace(b"\r", b"").replace(b"\n", b""), validate=True)
    return bytes(data)


def _require_limits(files: list[bytes]) -> None:
    """Refuse a costly request by its files' headers, before anything is decoded."""
    frames = pixels = 0
    for file in files:
        with suppress(UnreadableError):  # That is reported when the file is read.
            extent = media.extent(io.BytesIO(file))
            frames, pixels = frames + extent.frames, pixels + extent.frames * extent.pixels
            _require_within(extent.pixels, limits.REQUEST_IMAGE_PIXELS, "pixels in one image")
            _require_within(frames, limits.REQUEST_IMAGES, "images or frames")
            _require_within(pixels, limits.REQUEST_PIXELS, "pixels in all")


def _require_within(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise UsageError(f"A request may hold {limit:,} {unit}.")


def _frames(file: bytes) -> Iterator[Frame]:
    return media.read(io.BytesIO(file))


def _continuum(name: Any) -> Hashable | None:
    """Rows with the same name form a continuum. A row without one stands alone."""
    if not pd.api.types.is_scalar(name):
        raise UsageError("'continuum' must hold a name or a number.")
    return None if pd.isna(name) or name is False or name == "" else str(name)
