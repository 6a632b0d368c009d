"""The command `suggest`."""

from pathlib import Path
from typing import Unpack

from expertbank.api import unlabelled
from expertbank.api.unlabelled import Paths, PredictOptions
from expertbank.errors import UsageError
from expertbank.evaluation.curation.suggest import Candidate, Shortlist
from expertbank.inference.files import Skipped
from expertbank.inference.predicting import Answer, one_by_one
from expertbank.reports import pages, tables
from expertbank.results import spreadsheets
from expertbank.results.files import FilePrediction, group_of


class Suggestions(list[FilePrediction]):
    """The predictions for the images to annotate, the least certain first."""

    csv: str
    skipped: Skipped


def suggest(
    paths: Paths, count: int, *, csv: Path | str | None = None, **options: Unpack[PredictOptions]
) -> Suggestions:
    """Pick images or frames that are uncertain or novel, and unlike each other.

    They go into a spreadsheet like that of `predict`, whose labels a person then corrects.
    """
    if count < 1:
        raise UsageError(f"The count must be 1 or more, not {count}.")
    shortlist = Shortlist[Answer](count)
    with unlabelled.opened(paths, **options) as files:
        file = Path(csv or pages.usual_file("suggestions-from", files.names[0], ".csv"))
        if csv:
            tables.require_place(csv, ".csv")
        tables.require_unedited(file)
        for batch in files.batches():
            shortlist.add(
                Candidate(answer, answer.prediction, features.clone(), group_of(answer.origin))
                for answer, features in zip(
                    one_by_one(files.bank, batch), batch.features, strict=True
                )
            )
    shortlist.drop(lambda answer: answer.origin.file.name in files.skipped.unreadable)
    if not (answers := [each.item for each in shortlist.picks()]):
        files.skipped.refuse()
    result = Suggestions(FilePrediction.of(answer, files.version) for answer in answers)
    with spreadsheets.of_images(file, files.bank.labels, files.columns) as add:
        for prediction, answer in zip(result, answers, strict=True):
            add([prediction], answer.origin.file.item.annotations)
    files.advise_on_learning()
    result.csv, result.skipped = str(file), files.skipped
    return result
