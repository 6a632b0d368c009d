from kfp.dsl import Model, Output

from expertbank.components import component


@component
def checkout(request: str, parent: Output[Model]) -> None:
    """Pins the champion that the run builds on."""
    from pathlib import Path

    from expertbank.steps import checkout, failure
    from expertbank.steps.request import Request

    with failure.reported(Request, request) as asked:
        checkout.checkout(asked, Path(parent.path))
