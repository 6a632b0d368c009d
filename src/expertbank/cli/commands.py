"""The commands by job, with their options. Each option is a keyword of the command's function."""

import argparse
import sys
from collections.abc import Callable

from expertbank.cli import arguments, values
from expertbank.settings import ROUTERS

AddCommand = Callable[..., argparse.ArgumentParser]
"""Takes a command's name, its summary, and `has_bank=False` if it needs no registry."""


def _learning(command: AddCommand) -> None:
    learn = command("learn", "Learn one task, and register the bank that holds it")
    arguments.source(learn)
    learn.add_argument(
        "--task", metavar="NAME", required=True, help="a new name, also for more of known classes"
    )
    arguments.placing(learn)
    arguments.report(learn)
    arguments.learning(learn)

    backfill = command("backfill", "Learn several tasks, and register them as one version")
    backfill.add_argument(
        "sources",
        metavar="NAME=SOURCE",
        nargs="+",
        action=values.NamedSources,
        help="a task's name and its source",
    )
    arguments.layout(backfill)
    arguments.placing(backfill)
    arguments.learning(backfill)

    watch = command("watch", "Learn each TASK/ below a folder, once, when TASK/_SUCCESS appears")
    watch.add_argument("landing", metavar="FOLDER", help="a folder, or an s3:// prefix")
    watch.add_argument("--once", action="store_true", help="look once, and end")
    watch.add_argument(
        "--interval", metavar="SECONDS", type=float, help="between looks (default: 10)"
    )
    arguments.layout(watch)
    arguments.learning(watch)

    validate = command("validate", "Check a task's data, without learning it")
    arguments.source(validate)
    validate.add_argument("--task", metavar="NAME", help="the name that it would be learned under")
    validate.add_argument("--domain", metavar="NAME", help="spell the classes as this domain does")
    arguments.report(validate)
    arguments.validation(validate)

    audit = command("audit", "Rank a source's labels by how likely they are to be wrong")
    arguments.source(audit)
    audit.add_argument("--report", metavar="FILE", help="write a page of the most suspect images")
    arguments.settings(audit)
    arguments.seed(audit)

    adaptify = command("adaptify", "Smooth a task's labels on video, and register how")
    adaptify.add_argument(
        "source",
        metavar="SOURCE",
        nargs="?",
        default=None,
        help="what the task learned, unless it is gone",
    )
    adaptify.add_argument(
        "--task", metavar="NAME", required=True, help="the task whose labels are to be smoothed"
    )
    adaptify.add_argument(
        "--videos", metavar="SOURCE", help="labelled, held-out videos (default: those of SOURCE)"
    )
    adaptify.add_argument(
        "--aux", metavar="NAME", nargs="+", action="extend",
        help="'head' (default), timm or torchvision models, or 'paper' for the paper's three",
    )  # fmt: skip
    adaptify.add_argument(
        "--window", metavar="FRAMES", type=int, nargs="?", const=200,
        help="also evaluate as the paper does, adapting on this many frames (200) before each one",
    )  # fmt: skip
    arguments.layout(adaptify)
    arguments.settings(adaptify)
    arguments.seed(adaptify)
    arguments.policy(adaptify)
    arguments.running(adaptify)


def _using(command: AddCommand) -> None:
    predict = command("predict", "Label images, folders and videos")
    arguments.unlabelled(predict)
    predict.add_argument("--csv", metavar="FILE", help="write a spreadsheet, to read or to correct")
    predict.add_argument("--by-patient", action="store_true", help="one row for each patient")
    predict.add_argument(
        "--continuum", action="store_true", help="the images of one folder belong to one task"
    )
    predict.add_argument("--task", metavar="NAME", help="the task is known")
    predict.add_argument(
        "--router",
        choices=ROUTERS,
        help="how the task is picked (default: blend, which combines the other two)",
    )
    predict.add_argument("--per-frame", action="store_true", help="label video without smoothing")
    predict.add_argument("--segments", metavar="FILE", help="write the videos' segments, as CSV")
    predict.add_argument("--timeline", metavar="FILE", help="draw them, as PNG, SVG or PDF")

    explain = command("explain", "Write a page that shows what spoke for each image's label")
    arguments.unlabelled(explain)
    arguments.page(explain, "the page with the images")

    drift = command("drift", "Say whether unlabelled images differ from those that were learned")
    arguments.unlabelled(drift)
    arguments.page(drift, "the page with the plots")
    drift.add_argument("--check", action="store_true", help="exit with 4 if they do, as for cron")

    suggest = command("suggest", "Pick the images to annotate next")
    arguments.unlabelled(suggest)
    suggest.add_argument("--count", metavar="N", type=int, required=True, help="how many")
    suggest.add_argument(
        "--csv", metavar="FILE", help="the spreadsheet (default: in expertbank-reports)"
    )

    serve = command("serve", "Answer over HTTP, and follow the champion without a restart")
    arguments.model(serve)
    serve.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    serve.add_argument("--port", type=int, help="(default: 5001)")
    serve.add_argument(
        "--interval", metavar="SECONDS", type=float, help="between looks at the alias (default: 1)"
    )


def _judging(command: AddCommand) -> None:
    evaluate = command("evaluate", "Score a version on labelled, held-out images")
    arguments.source(evaluate)
    evaluate.add_argument(
        "--by", metavar="COLUMN", action="append", help="also for each site, scanner or sex in it"
    )
    evaluate.add_argument("--against", metavar="REF", help="another version, on the same images")
    evaluate.add_argument(
        "--routers",
        action="store_true",
        help="also compare the ways to pick a task, on 1 to 15 images",
    )
    arguments.page(evaluate, "the page with the curves")
    arguments.model(evaluate)
    evaluate.add_argument(
        "--seed", type=int, help="for drawing those groups of images (default: 0)"
    )

    tune = command("tune", "Set thresholds for flags and referral, and register them")
    arguments.source(tune)
    tune.add_argument(
        "--sensitivity", metavar="CLASS=SHARE", action=values.Targets,
        help="flag this class so that at least this share of it is caught; may be repeated",
    )  # fmt: skip
    tune.add_argument(
        "--accuracy", metavar="SHARE", type=values.share,
        help="refer uncertain images, so that at least this share of the others is right",
    )  # fmt: skip
    tune.add_argument(
        "--confidence", metavar="SHARE", type=values.share,
        help="that a target holds on new patients (default: 0.95)",
    )  # fmt: skip
    tune.add_argument("--model", metavar="VERSION", help="'champion' (default) or 'challenger'")
    arguments.policy(tune)


def _managing(command: AddCommand) -> None:
    command("status", "Show the champion, which is the version in use, and its tasks")
    command("history", "Show every version, with its verdict")
    report = command("report", "Write a version's report, its model card, and open it in a browser")
    report.add_argument(
        "version", metavar="VERSION", nargs="?", help="a number or alias (default: champion)"
    )
    report.add_argument("--folder", help="where it goes (default: expertbank-reports)")
    report.add_argument(
        "--browser", action=argparse.BooleanOptionalAction, default=sys.stdout.isatty(),
        help="open it (default: when run on a terminal)",
    )  # fmt: skip

    promote = command("promote", "Make a version the champion, or add its expert to the champion")
    promote.add_argument("version", metavar="VERSION", help="a number, or 'challenger'")
    promote.add_argument(
        "--force", action="store_true", help="even if the gate objects; needs --reason"
    )
    arguments.policy(promote)
    rollback = command("rollback", "Go back to the version that the champion grew out of")
    retire = command("retire", "Take one task out of the bank")
    retire.add_argument("task", metavar="TASK")
    erase = command("erase", "Delete a task's experts and reports from every version, for good")
    erase.add_argument("task", metavar="TASK")
    for move in (promote, rollback, retire, erase):
        move.add_argument("--reason", metavar="TEXT", help="recorded with the version")

    prune = command("prune", "Delete the weights of old versions, and keep their history")
    prune.add_argument(
        "--keep", metavar="N", type=int, required=True, help="how many of the newest keep theirs"
    )
    for removal in (erase, prune):
        removal.add_argument("--yes", action="store_true", help="do not ask first")


def _others(command: AddCommand) -> None:
    doctor = command("doctor", "Check what a run will need, and say how to mend what is missing")
    arguments.settings(doctor)
    arguments.cluster(doctor.add_argument_group("to check Kubeflow too"))

    demo = command(
        "demo", "Learn three synthetic tasks, then predict on images and a video", has_bank=False
    )
    demo.add_argument("--folder", help="for its images and its registry (default: expertbank-demo)")
    arguments.settings(demo)

    reproduce = command("reproduce", "Run the CTP paper's experiments on a source", has_bank=False)
    reproduce.add_argument("source", metavar="SOURCE", help=arguments.SOURCE)
    reproduce.add_argument(
        "--tasks",
        metavar="A,B",
        nargs="+",
        type=values.names,
        required=True,
        help="each task's classes",
    )
    reproduce.add_argument("--seeds", metavar="N", type=int, help="how many (default: 3)")
    reproduce.add_argument(
        "--images-per-class", metavar="N", type=int, help="to train on (default: all)"
    )
    reproduce.add_argument("--folder", help="for the results (default: expertbank-reproduction)")
    arguments.layout(reproduce)
    arguments.settings(reproduce)
    arguments.suite(reproduce)

    command("init", "Make the current folder a DVC project that builds a bank", has_bank=False)
    stage = command("stage", "Run one stage of dvc.yaml, as DVC does", has_bank=False)
    stage.add_argument(
        "name", choices=["synthesize", "entries", "expert", "adaptify", "bank", "evaluate"]
    )
    stage.add_argument("task", metavar="TASK", nargs="?", help="for 'expert' and 'adaptify'")
    stage.add_argument("--release", help="refuse to run as any other release of expertbank")
    command("suite", "Print the default Great Expectations suite, to edit a copy", has_bank=False)


JOBS = {
    "Learning": _learning,
    "Using a bank": _using,
    "Measuring and tuning": _judging,
    "Managing versions": _managing,
    "Setting up, trying and reproducing": _others,
}
