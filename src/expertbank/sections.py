"""Dataclasses that users write as YAML. Importing this module needs only the standard library."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

from expertbank.errors import SettingError, UsageError


class Section:
    """The base of a frozen dataclass whose fields are the keys of a YAML mapping."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}

    FORMER_NAMES: ClassVar[Mapping[str, str]] = {}
    """Maps each key that a release stored under another name to the name that it has now."""

    @classmethod
    def read(cls, path: Path | str) -> Self:
        """Read a user's YAML file, refusing unknown keys and keys that are given twice."""
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        try:
            values = YAML(typ="safe").load(Path(path))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
        except YAMLError as error:
            raise UsageError(f"{path} is not valid YAML in UTF-8: {error}") from error
        return parse(cls, values or {}, origin=str(path)).relative_to(Path(path).parent)

    @classmethod
    def of(cls, given: Self | Path | str | None) -> Self:
        """Return the section for an argument that is the section itself, its file, or None."""
        if given is None:
            return cls()
        return cls.read(given) if isinstance(given, Path | str) else given

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a section from what some release stored in a bank or in the registry.

        The values were checked when a user gave them, and today's rules must not refuse them. A
        key that no longer exists is dropped, and one that did not exist yet gets its default.
        """
        section = cls()
        values = vars(section)  # Writing here goes around the checks of `__post_init__`.
        for key, value in stored.items():
            name = cls.FORMER_NAMES.get(key, key)
            if isinstance(values.get(name), Section):
                values[name] = values[name].restore(value)
            elif isinstance(values.get(name), int | float) and not isinstance(value, int | float):
                raise TypeError(f"{key} must be a number, true or false, not {value!r}")
            elif name in values:
                values[name] = tuple(value) if isinstance(value, list) else value
        return section

    def relative_to(self, folder: Path) -> Self:
        """Return a copy whose relative paths start at `folder`, which holds the YAML file."""
        return self

    def values(self, name: str) -> tuple[float, ...]:
        """Return the numbers of a key that may hold one number, several, or none."""
        value = getattr(self, name)
        if value is None:
            return ()
        return tuple(value) if isinstance(value, tuple | list) else (value,)

    def _require(self, name: str, low: float, high: float = float("inf")) -> None:
        for value in self.values(name):
            if not low <= value <= high:
                bounds = f"at least {low}" if high == float("inf") else f"from {low} to {high}"
                raise SettingError(f"{name} must be {bounds}, not {value}", anonymous=True)


def parse[T](kind: type[T], values: object, origin: str) -> T:
    """Build a dataclass from plain values, naming every key that is wrong."""
    from pydantic import ValidationError

    try:
        parsed: T = _adapter(kind).validate_python(values)  # type: ignore[arg-type]
    except ValidationError as error:
        faults = "; ".join(_explain(fault) for fault in error.errors())
        raise UsageError(f"{origin}: {faults}.") from error
    return parsed


@cache
def _adapter(kind: type) -> Any:
    """Building an adapter takes longer than parsing most records with it."""
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _explain(fault: Any) -> str:
    # Where a key takes a number or a list, pydantic adds each of those to its place.
    steps = (str(step) for step in fault["loc"])
    key = ".".join(
        step for step in steps if step.partition("[")[0] not in ("int", "float", "tuple")
    )
    match fault["type"]:
        case "unexpected_keyword_argument":
            return f"unknown key {key!r}"
        case "value_error":
            return f"{key}.{fault['ctx']['error']}".lstrip(".")
        case "dataclass_type":
            return f"{key or 'the top level'} must hold 'key: value' pairs, not {fault['input']!r}"
        case "tuple_type":
            return f"{key} takes a list in square brackets, not {fault['input']!r}"
        case "missing":
            return f"{key} is missing"
    return f"{key} cannot be {fault['input']!r} ({fault['msg']})"
