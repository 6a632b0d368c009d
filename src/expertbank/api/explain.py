"""The command `explain`."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Unpack

from expertbank.api import unlabelled
from expertbank.api.unlabelled import Files, Paths, PredictOptions
from expertbank.inference.files import Skipped
from expertbank.inference.predicting import Answer, one_by_one
from expertbank.pixels import Pixels
from expertbank.reports import pages, pictures
from expertbank.results import explanations
from expertbank.results.explanations import Explanation

MOST_ON_PAGE = 1000


class Explanations(list[Explanation]):
    """An explanation for each image, in the order of the paths."""

    report: str
    skipped: Skipped


def explain(
    paths: Paths, *, report: Path | str | None = None, **options: Unpack[PredictOptions]
) -> Explanations:
    """Write a page that shows each image with a heat map of what spoke for its label.

    Of a video, it shows the surest frame of each label. The page shows the first 1,000 images,
    and only its owner can read it.
    """
    pages.require_name(report)
    result = Explanations()
    cards: list[tuple[Explanation, str, str]] = []
    with unlabelled.opened(paths, **options) as files:
        for answer, pixels in _shown(files):
            result.append(each := explanations.explain(files.bank, files.version, answer, pixels))
            if len(cards) < MOST_ON_PAGE:
                cards.append((each, pictures.of_image(pixels), pictures.of_heat(each.heat)))
    if not result:
        files.skipped.refuse()
    page = pages.render("explanations.html", cards=cards, count=len(result), version=files.version)
    file = Path(report or pages.usual_file("explanation-of", files.names[0]))
    result.report, result.skipped = pages.write_private(page, file), files.skipped
    return result


def _shown(files: Files) -> Iterator[tuple[Answer, Pixels]]:
    images = (
        pair
        for batch in files.batches()
        for pair in zip(one_by_one(files.bank, batch), batch.pixels, strict=True)
    )
    for file, own in groupby(images, lambda pair: pair[0].origin.file):
        surest: dict[str | None, tuple[Answer, Pixels]] = {}
        for answer, pixels in own:
            best, _ = surest.setdefault(answer.prediction.label, (answer, pixels))
            if answer.prediction.confidence > best.prediction.confidence:
                surest[answer.prediction.label] = answer, pixels
        if file.name not in files.skipped.unreadable:
            yield from surest.values()
