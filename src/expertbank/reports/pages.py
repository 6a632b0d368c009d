"""HTML pages. Every value is escaped, so labels and file names stay text."""

from datetime import date
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from expertbank import percentages, progress
from expertbank.data.findings import Validation
from expertbank.errors import UsageError
from expertbank.files import atomic_write
from expertbank.settings import REPORTS
from expertbank.spelling import printable

TEMPLATES = Environment(
    loader=PackageLoader("expertbank.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(
    percent=percentages.percent, confidence=percentages.confidence, this_day=date.today
)


def render(template: str, **values: object) -> bytes:
    return TEMPLATES.get_template(template).render(values).encode()


def validation(found: Validation, task: str) -> bytes:
    return render("validation.html", validation=found, task=task)


def require_name(file: Path | str | None) -> None:
    if file and Path(file).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{file} must end in .html.")


def usual_file(title: str, source: Path | str, ending: str = ".html") -> Path:
    """Return the file for a report on a source, if the user names none."""
    name = printable(Path(str(source)).resolve().stem)[:40].replace(":", "-")
    return REPORTS / f"{title}-{name}{ending}"


def write_private(page: bytes, file: Path) -> str:
    """Write a page for its owner alone, as it shows or names patients. Return the file's name."""
    with atomic_write(file, private=True) as draft:
        draft.write_bytes(page)
    return str(file)


def try_to_write_private(page: bytes, file: Path) -> str | None:
    """Only warn if the page cannot be written. Its figures took time, and are still of use."""
    try:
        return write_private(page, file)
    except OSError as error:
        progress.announce(f"warning: Cannot write the page {file}: {error.strerror}.")
        return None
