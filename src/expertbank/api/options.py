"""Turns the keyword arguments that several commands share into a request."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict, Unpack

from expertbank import users
from expertbank.data.sources.choices import Columns, Layout
from expertbank.data.validation.suite import Suite
from expertbank.reports import pages
from expertbank.sections import parse
from expertbank.settings import (
    DEFAULT_BANK,
    PAPER_AUXILIARIES,
    REPORTS,
    Policy,
    RecipeName,
    Settings,
    require_name,
)
from expertbank.steps.request import Adaptation, LearnRequest, VideoRequest


class LearnOptions(TypedDict, total=False):
    """The settings, the suite and the policy may each be given as the path of a YAML file."""

    settings: Settings | Path | str | None
    seed: int | None
    recipe: RecipeName | None
    suite: Suite | Path | str | None
    policy: Policy | Path | str | None
    bank: str
    home: Path | str | None
    table: str | None
    columns: Columns | None
    images: Path | str | None


def learn_request(
    source: Path | str,
    task: str,
    classes: Sequence[str | int] = (),
    report: Path | str | None = None,
    domain: str | None = None,
    replace: bool = False,
    **options: Unpack[LearnOptions],
) -> LearnRequest:
    pages.require_name(report)
    return LearnRequest(
        str(source),
        task,
        classes=tuple(map(str, classes)),
        domain=domain,
        replace=replace,
        asked_at=time.time(),
        suite=Suite.of(options.get("suite")),
        report=str(report or REPORTS / f"{require_name('task', task)}.html"),
        **_shared_fields(options),
    )


def video_request(
    source: Path | str | None,
    task: str,
    videos: Path | str | None,
    aux: Sequence[str] | str,
    window: int | None,
    **options: Unpack[LearnOptions],
) -> VideoRequest:
    given = [aux] if isinstance(aux, str) else aux
    names = (name for each in given for name in (PAPER_AUXILIARIES if each == "paper" else [each]))
    adaptation = Adaptation(str(videos) if videos else None, tuple(dict.fromkeys(names)), window)
    return VideoRequest(str(source or ""), task, adaptation=adaptation, **_shared_fields(options))


def _shared_fields(options: LearnOptions) -> dict[str, Any]:
    if unknown := options.keys() - LearnOptions.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    overrides = {
        key: options.get(key) for key in ("seed", "recipe") if options.get(key) is not None
    }
    settings = asdict(Settings.of(options.get("settings"))) | overrides
    home = options.get("home")
    return {
        "bank": options.get("bank", DEFAULT_BANK),
        "home": str(home) if home else None,
        "settings": parse(Settings, settings, "Settings"),
        "policy": Policy.asked_for(options.get("policy")),
        "user": users.current(),
        "layout": Layout.given(options.get("table"), options.get("columns"), options.get("images")),
        "id": uuid.uuid4().hex,
    }
