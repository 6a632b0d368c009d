from kfp import dsl

from expertbank.components.calibrate import calibrate
from expertbank.components.checkout import checkout
from expertbank.components.clean_up import clean_up
from expertbank.components.evaluate import evaluate
from expertbank.components.ingest import ingest
from expertbank.components.register import register
from expertbank.components.train import train
from expertbank.components.validate import validate

WORKSPACE = dsl.WORKSPACE_PATH_PLACEHOLDER


@dsl.pipeline(
    name="expertbank-learn",
    pipeline_config=dsl.PipelineConfig(workspace=dsl.WorkspaceConfig(size="50Gi")),
)
def learn(request: str) -> None:
    """Learns one task, and registers the bank that holds it.

    Args:
        request: JSON, such as {"source": "s3://landing/retina", "task": "retina"}.
    """
    run = {"request": request, "workspace": WORKSPACE}
    cleaned = clean_up(workspace=WORKSPACE)
    with dsl.ExitHandler(cleaned):
        pinned = checkout(request=request)
        parent = pinned.outputs["parent"]
        ingested = ingest(**run)
        validated = validate(**run, parent=parent).after(ingested)
        with dsl.If(validated.outputs["Output"] == True, name="is-new"):  # noqa: E712
            trained = train(**run, parent=parent)
            newcomer = trained.outputs["newcomer"]
            calibrated = calibrate(**run, parent=parent, newcomer=newcomer)
            bank = calibrated.outputs["bank"]
            evaluated = evaluate(**run, bank=bank)
            registered = register(
                **run,
                findings=validated.outputs["findings"],
                parent=parent,
                newcomer=newcomer,
                bank=bank,
                evaluation=evaluated.outputs["evaluation"],
            )
    # Each of these reads or writes what KFP's cache key cannot see: the registry or the workspace.
    for task in (cleaned, pinned, ingested, validated, trained, calibrated, evaluated, registered):
        task.set_caching_options(False)
