"""`report`."""

import webbrowser
from pathlib import Path

from expertbank.data.sources import locations
from expertbank.registry.store import REPORT, Registry
from expertbank.scratch import scratch
from expertbank.settings import DEFAULT_BANK, REPORTS


def report(
    version: int | str = "champion",
    *,
    folder: Path | str = REPORTS,
    browser: bool = False,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> str:
    """Copy a version's report into `folder`, and return the file. `browser` also opens it.

    A version that was registered without a report gets one from what its run holds.
    """
    registry = Registry(bank, home)
    chosen = registry.get(version)
    with scratch() as private:
        if registry.has_artifact(chosen, REPORT):
            page = registry.download_artifact(chosen, REPORT, private).read_bytes()
        else:
            from expertbank.registry import reporting

            page = reporting.render(registry, chosen, registry.download(chosen, private), private)
    file = Path(folder, f"{bank}-version-{chosen.number}.html")
    locations.write(str(file), page)
    if browser:
        webbrowser.open(file.resolve().as_uri())
    return str(file)
