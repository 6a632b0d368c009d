"""Keys of MLflow's tags and metrics. They hold task names, and may not hold combining marks."""

import re
from collections.abc import Mapping

from expertbank.settings import is_part_of_letter


def escaped[T](values: Mapping[str, T]) -> dict[str, T]:
    """Write each mark as its code point between colons, which no name can hold."""
    return {
        "".join(f":{ord(c):x}:" if is_part_of_letter(c) else c for c in key): value
        for key, value in values.items()
    }


def restored[T](values: Mapping[str, T]) -> dict[str, T]:
    return {
        re.sub(r":([0-9a-f]{3,5}):", lambda match: chr(int(match[1], 16)), key): value
        for key, value in values.items()
    }
