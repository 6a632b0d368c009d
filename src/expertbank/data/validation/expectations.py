"""Runs a Great Expectations suite over an ingested task."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import pandas as pd

from expertbank import spelling
from expertbank.data.dataset import Dataset
from expertbank.data.findings import Case, Finding, Validation
from expertbank.data.validation import summary
from expertbank.data.validation.facts import facts
from expertbank.data.validation.suite import Expectation, Suite
from expertbank.errors import UsageError

PRIVATE_COLUMNS = [
    "file", "patient", "case", "attributes", "fault", "left_out", "group_name", "twin", "other_id",
]  # fmt: skip


def validate(dataset: Dataset, suite: Suite, domain_labels: Collection[str] = ()) -> Validation:
    table = facts(dataset, domain_labels).sort_values(["row", "file"], ignore_index=True)
    findings = [
        _finding(expectation, result, table)
        for expectation, result in zip(suite.expectations, _run(suite, table), strict=True)
        if not result.success
    ]
    findings.sort(key=lambda finding: not finding.refuses)
    left_out = table[table.left_out != ""]
    if len(left_out) and not any(finding.refuses for finding in findings):
        findings.append(Finding("Left out", False, _cases(left_out, "{left_out}", {})))
    passed_over, by_kind = dataset.origin.account.passed_over, defaultdict(list)
    for file in sorted(passed_over):
        by_kind[passed_over[file]].append(file)
    known = spelling.as_known(dataset.classes, domain_labels)
    return Validation(
        dataset.digest, {known[label]: count for label, count in dataset.counts().items()},
        dataset.made_splits, dataset.patients, findings, len(passed_over), sorted(passed_over),
        None, summary.lines(dataset, known), dataset.images.group.nunique(), dict(by_kind),
    )  # fmt: skip


def _run(suite: Suite, table: pd.DataFrame) -> list[Any]:
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig
    from great_expectations.exceptions import GreatExpectationsError
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
    from great_expectations.expectations.metadata_types import FailureSeverity

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    expectations = gx.ExpectationSuite(suite.name)
    for at, each in enumerate(suite.expectations):
        try:
            configuration = ExpectationConfiguration(
                each.type, each.kwargs, meta={"at": at}, severity=FailureSeverity(each.severity)
            )
            expectations.expectations.append(configuration.to_domain_obj())
        except (GreatExpectationsError, ValueError) as error:
            reason = " ".join(str(error).split())
            raise UsageError(
                f"Expectation {at + 1} of the suite is not valid: {reason}", anonymous=True
            ) from error
    asset = context.data_sources.add_pandas("task").add_dataframe_asset("images")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": table})
    detail = {
        "result_format": "COMPLETE",
        "partial_unexpected_count": 0,
        "return_unexpected_index_query": False,
    }
    results = batch.validate(expectations, result_format=detail).results
    return sorted(results, key=lambda result: result.expectation_config.meta["at"])


def _finding(expectation: Expectation, result: Any, table: pd.DataFrame) -> Finding:
    title = expectation.description or f"{expectation.type} {expectation.kwargs}"
    if not result.result:
        raise UsageError(
            f"The suite's {title!r} cannot be evaluated. Check its column and kwargs.",
            anonymous=True,
        )
    template = expectation.meta.get("detail", "")
    try:
        if (rows := result.result.get("unexpected_index_list")) is None:
            private = expectation.kwargs.get("column") in PRIVATE_COLUMNS
            observed = {
                "observed_value": "withheld" if private else result.result.get("observed_value")
            }
            cases = [
                Case((template or "found {observed_value}").format(**expectation.kwargs | observed))
            ]
        elif expectation.meta.get("about") == "class":
            classes = table.loc[rows].drop_duplicates("label").drop(columns=PRIVATE_COLUMNS)
            details = (template.format_map(expectation.kwargs | row) for row in _records(classes))
            cases = [Case(detail) for detail in sorted(details)]
        else:
            cases = _cases(table.loc[rows], template, expectation.kwargs)
    except (KeyError, ValueError, IndexError) as error:
        fault = f"The suite's {title!r} has a detail that is wrong"
        raise UsageError(f"{fault}: {error!r}.", anonymous=f"{fault}.") from error
    return Finding(title, expectation.severity == "critical", cases)


def _cases(rows: pd.DataFrame, template: str, kwargs: dict[str, Any]) -> list[Case]:
    """Return one case for each row of the source, however many of its frames are concerned."""
    return [
        Case(template.format_map(kwargs | row), row["row"], row["file"])
        for row in _records(rows.drop_duplicates(["row", "file"]))
    ]


def _records(rows: pd.DataFrame) -> list[dict[Any, Any]]:
    return rows.to_dict("records")
