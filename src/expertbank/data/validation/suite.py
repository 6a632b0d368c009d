"""A Great Expectations suite, as users read and edit it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from expertbank.sections import Section

DEFAULT_SUITE = Path(__file__).with_name("suite.yaml")


@dataclass(frozen=True)
class Expectation(Section):
    type: str
    kwargs: dict[str, Any]
    severity: Literal["critical", "warning"] = "critical"
    description: str = ""
    meta: dict[str, str] = field(default_factory=dict)


def _default_expectations() -> tuple[Expectation, ...]:
    return Suite.read(DEFAULT_SUITE).expectations


@dataclass(frozen=True)
class Suite(Section):
    expectations: tuple[Expectation, ...] = field(default_factory=_default_expectations)
    name: str = "expertbank"
