"""HTML pages. Every value is escaped, so labels and file names stay text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from expertbank.data.findings import Validation

TEMPLATES = Environment(
    loader=PackageLoader("expertbank.reports", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def validation(found: Validation, task: str) -> bytes:
    page = TEMPLATES.get_template("validation.html").render(validation=found, task=task)
    return page.encode()
