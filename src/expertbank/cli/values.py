"""Parses the options whose values are more than a word or a number."""

import argparse
import csv
import re
from decimal import Decimal
from typing import Any


class NamedSources(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, into: argparse.Namespace, values: Any, *_: Any
    ) -> None:
        sources = dict(value.partition("=")[::2] for value in values)
        if len(sources) < len(values) or not all(sources.values()):
            parser.error("give each task as NAME=SOURCE, under a name of its own")
        setattr(into, self.dest, sources)


class Targets(argparse.Action):
    """Collects each CLASS=SHARE. A class's name may hold an equals sign itself."""

    def __call__(
        self, parser: argparse.ArgumentParser, into: argparse.Namespace, value: Any, *_: Any
    ) -> None:
        (name, is_pair, text), targets = value.rpartition("="), getattr(into, self.dest, {})
        if not is_pair or name in targets:
            parser.error("give each class once, with its target, as in melanoma=0.95")
        try:
            setattr(into, self.dest, targets | {name: share(text)})
        except argparse.ArgumentTypeError as error:
            parser.error(str(error))


def share(text: str) -> float:
    """Read 0.95, 0,95 or 95%."""
    if not (match := re.fullmatch(r"\s*(\d*[.,]?\d+)\s*(%?)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is no share, such as 0.95 or 95%")
    return float(Decimal(match[1].replace(",", ".")) / (100 if match[2] else 1))


def columns(text: str) -> dict[str, str]:
    """Split pairs at each comma that a role follows, so that a column's name may hold commas."""
    pairs = [pair.partition("=") for pair in re.split(r",(?=\s*\w+\s*=)", text.rstrip(", "))]
    found = {role.strip().lower(): name.strip() for role, is_pair, name in pairs if is_pair}
    if len(found) < len(pairs):
        raise argparse.ArgumentTypeError("give each role once, as in path=image_id,label=dx")
    return found


def names(text: str) -> list[str]:
    """Split names at commas. A name that holds a comma goes in double quotes."""
    found = [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]
    if not any(found):
        raise argparse.ArgumentTypeError("name at least one class")
    return list(filter(None, found))
