"""Links a KFP run and its MLflow run: MLflow's gets tags, and KFP's a page of Markdown."""

from pathlib import Path

from expertbank.registry.store import Registry
from expertbank.registry.version import Version
from expertbank.steps.request import Request


def run_page(pages: str | None, run_id: str) -> str | None:
    return pages and f"{pages.rstrip('/')}/#/runs/details/{run_id}"


def tags(request: Request, run_id: str) -> dict[str, str]:
    page = run_page(request.kubeflow_pages, run_id)
    return {"kfp.run_id": run_id} | ({"kfp.run_url": page} if page else {})


def write(request: Request, version: Version | None, page: Path) -> None:
    if version is None:
        page.write_text("The champion holds every task already.\n")
        return
    run = f"MLflow run {version.run_id}"
    if pages := request.mlflow_pages:
        experiment = Registry(request.bank, request.home).experiment()
        run = f"[{run}]({pages.rstrip('/')}/#/experiments/{experiment}/runs/{version.run_id})"
    page.write_text(f"Version {version.number}, {version.verdict}: {run}\n")
