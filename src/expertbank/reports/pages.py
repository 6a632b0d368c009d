"""HTML pages. Every value is escaped, so labels and file names stay text."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from expertbank.data.findings import Validation

TEMPLATES = Environment(
    loader=PackageLoader("expertbank.reports", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_validation(validation: Validation, task: str, file: Path) -> None:
    page = TEMPLATES.get_template("validation.html").render(validation=validation, task=task)
    file.write_text(page, encoding="utf-8")
