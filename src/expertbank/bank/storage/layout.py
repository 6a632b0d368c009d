"""Which tasks a stored bank's domains hold. This imports torch only for a bank of format 2."""

from pathlib import Path

from expertbank.bank.storage import manifest


def domains_by_task(folder: Path) -> dict[str, str]:
    """Return the name of each task's domain. A folder without a bank has none."""
    if not manifest.holds_bank(folder):
        return {}
    if (domains := manifest.read(folder).get("domains")) is None:
        from expertbank.bank.storage.serialization import load_bank

        return {task: each.name for each in load_bank(folder).domains for task in each.tasks}
    return {task: d["name"] for d in domains for tasks in d["committees"] for task in tasks}
