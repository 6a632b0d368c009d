"""HTML pages. Every value is escaped, so labels and file names stay text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from expertbank import percentages
from expertbank.data.findings import Validation

TEMPLATES = Environment(
    loader=PackageLoader("expertbank.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(percent=percentages.percent)


def render(template: str, **values: object) -> bytes:
    return TEMPLATES.get_template(template).render(values).encode()


def validation(found: Validation, task: str) -> bytes:
    return render("validation.html", validation=found, task=task)
