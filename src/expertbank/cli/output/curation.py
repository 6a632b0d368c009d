"""Prints what `audit`, `explain`, `drift` and `suggest` found."""

from typing import TYPE_CHECKING

from expertbank.cli.output import labelling
from expertbank.cli.output.terminal import say, table
from expertbank.percentages import confidence, fraction, percent

if TYPE_CHECKING:
    from expertbank.api.audit import Audit
    from expertbank.api.drift import DriftReport
    from expertbank.api.explain import Explanations
    from expertbank.api.suggest import Suggestions

FEWEST_SHOWN, MOST_SHOWN = 10, 50


def audited(audit: Audit) -> None:
    from expertbank.results.files import name_of

    suspects = sum(each.suspect for each in audit)
    shown = audit[: min(max(suspects, FEWEST_SHOWN), MOST_SHOWN)]
    rows = (
        [name_of(e.path, e.frame), e.label, e.suggested, "yes" * e.suspect, fraction(e.score)]
        for e in shown
    )
    table(["Path", "Label", "Suggested", "Suspect", "Score"], rows, 4)
    say(f"\nSuspect labels: {suspects:,} of {len(audit):,}. No label was changed.")
    say(f"These are the {len(shown)} with the highest scores, and --json lists all.")
    say(
        f"The page: {audit.report}"
        if audit.report
        else "To see the images, add --report FILE.html."
    )


def explained(explanations: Explanations) -> None:
    from expertbank.results.files import name_of

    rows = (
        [
            name_of(each.path, each.frame),
            each.label or f"unknown (nearest: {each.nearest})",
            "" if each.unknown else each.runner_up or "",
            ", ".join(each.odd),
            "" if each.unknown else confidence(each.confidence),
        ]
        for each in explanations
    )
    table(["Path", "Label", "Runner-up", "What is odd", "Confidence"], rows, 4)
    say(f"\nThe page with the heat maps: {explanations.report}")


def drifted(drift: DriftReport) -> None:
    verdict = "Drift was found" if drift.drifted else "No drift was found"
    say(f"{verdict} in {drift.images:,} images.")
    for reason in drift.reasons:
        say(f"  {reason.text}")
    for domain in drift.domains:
        for remark in domain.remarks:
            say(remark)
        if domain.mix_has_changed:
            rows = ([label, *map(percent, shares)] for label, shares in domain.mix.items())
            table(["Class", "Learned", "Now"], rows)
    if drift.report:
        say(f"The page with the plots: {drift.report}")


def suggested(suggestions: Suggestions) -> None:
    labelling.rows(suggestions)
    say(f"\nImages to annotate: {len(suggestions):,}. The spreadsheet: {suggestions.csv}")
    say("Correct its column 'label', and give it to 'expertbank learn'.")
