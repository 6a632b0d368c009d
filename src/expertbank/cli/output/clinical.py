"""Prints what `evaluate` and `tune` found."""

from typing import TYPE_CHECKING

from expertbank.cli.output.terminal import blocks, say
from expertbank.cli.output.versions import VERDICTS

if TYPE_CHECKING:
    from expertbank.api.tune import Tuned
    from expertbank.reports.evaluation import SourceEvaluation

SHOWN_CASES = 10


def evaluated(result: SourceEvaluation, *, with_routers: bool = False) -> None:
    from expertbank.reports import clinical, evaluation

    for line in (*result.opening(), *(f"Warning: {each}" for each in result.warnings)):
        say(line)
    blocks(clinical.headline(result))
    blocks([clinical.confusion(result.confusion)])
    blocks(clinical.subgroups(result.subgroups))
    blocks(result.comparison(SHOWN_CASES))
    if with_routers and result.accuracies:
        blocks(evaluation.routers(result))
    if result.report:
        say(f"\nThe page with the curves: {result.report}")


def tuned(result: Tuned) -> None:
    from expertbank.reports import clinical

    say(f"Tuned on {clinical.sample(result.images, result.patients)}: {result.basis}.")
    if caveat := clinical.unnamed(result):
        say(caveat)
    blocks([clinical.thresholds(result.thresholds)])
    if result.flags:
        blocks([clinical.price_of_flags(result)])
    blocks([clinical.referrals(result)])
    say(f"\nVersion {result.version} {VERDICTS[result.verdict].format(version=result.version)}")
    for reason in result.reasons:
        say(f"  {reason}")
