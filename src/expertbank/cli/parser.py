"""The commands and their options. Each option is a keyword of the command's function.

Nothing here reads the environment. The functions do, so that Python and the command line agree.
"""

import argparse
import sys
from typing import NoReturn

from expertbank import __version__
from expertbank.cli import values
from expertbank.errors import UsageError
from expertbank.settings import DEFAULT_BANK, RECIPE_NAMES, ROUTERS, RUNNERS

SOURCE = (
    "class folders, a label table, a MedMNIST .npz or medmnist:NAME, a .zip or .tar.gz, or s3://..."
)
EPILOG = "Exit codes: 0 done; 2 bad usage or data refused; 3 refused by the gate; 1 anything else."
CLUSTER_OPTIONS = {
    "--kfp-host": ("host", "Kubeflow Pipelines' API; $KFP_TOKEN holds any token"),
    "--namespace": ("namespace", "of the run"),
    "--experiment": ("experiment", "in Kubeflow (default: expertbank)"),
    "--image": ("image", "that the pods run"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See '{self.prog} --help'.")


def build() -> Parser:
    parser = Parser(
        prog="expertbank",
        description="Learn medical imaging tasks one at a time, without keeping old images.",
        epilog=EPILOG,
    )
    parser.add_argument("--version", action="version", version=f"expertbank {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, has_bank: bool = True) -> Parser:
        added = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=EPILOG,
            argument_default=argparse.SUPPRESS,
        )
        added.add_argument("--json", action="store_true", default=False, help="print JSON")
        if has_bank:
            added.add_argument(
                "--bank", metavar="NAME", help=f"the registered model (default: {DEFAULT_BANK})"
            )
        return added

    demo = command(
        "demo", "Learn three synthetic tasks, then predict on images and a video", has_bank=False
    )
    demo.add_argument("--folder", help="for its images and its registry (default: expertbank-demo)")
    _settings(demo)

    learn = command("learn", "Learn one task, and register the bank that holds it")
    _source(learn)
    learn.add_argument(
        "--task", metavar="NAME", required=True, help="a new name, also for more of known classes"
    )
    _placing(learn)
    _report(learn)
    _learning(learn)

    backfill = command("backfill", "Learn several tasks, and register them as one version")
    backfill.add_argument(
        "sources",
        metavar="NAME=SOURCE",
        nargs="+",
        action=values.NamedSources,
        help="a task's name and its source",
    )
    _layout(backfill)
    _placing(backfill)
    _learning(backfill)

    watch = command("watch", "Learn each TASK/ below a folder, once, when TASK/_SUCCESS appears")
    watch.add_argument("landing", metavar="FOLDER", help="a folder, or an s3:// prefix")
    watch.add_argument("--once", action="store_true", help="look once, and end")
    watch.add_argument(
        "--interval", metavar="SECONDS", type=float, help="between looks (default: 10)"
    )
    _layout(watch)
    _learning(watch)

    validate = command("validate", "Check a task's data, without learning it")
    _source(validate)
    validate.add_argument("--task", metavar="NAME", help="the name that it would be learned under")
    validate.add_argument("--domain", metavar="NAME", help="whose spelling its classes take")
    _report(validate)
    _validation(validate)

    predict = command("predict", "Label images, folders and videos")
    predict.add_argument("paths", metavar="PATH", nargs="+", help="a file, a folder or a table")
    predict.add_argument(
        "--continuum", action="store_true", help="the images of one folder belong to one task"
    )
    predict.add_argument("--domain", metavar="NAME", help="the kind of image is known")
    predict.add_argument("--task", metavar="NAME", help="the task is known")
    predict.add_argument("--router", choices=ROUTERS, help="what picks the task (default: blend)")
    predict.add_argument("--per-frame", action="store_true", help="video without adaptation")
    predict.add_argument("--segments", metavar="FILE", help="write the videos' segments, as CSV")
    predict.add_argument("--timeline", metavar="FILE", help="draw them, as PNG, SVG or PDF")
    _layout(predict)
    _model(predict)

    adaptify = command("adaptify", "Smooth a task's labels on video, and register how")
    adaptify.add_argument(
        "source",
        metavar="SOURCE",
        nargs="?",
        default=None,
        help="what the task learned, unless it is gone",
    )
    adaptify.add_argument(
        "--task", metavar="NAME", required=True, help="its expert is the main model"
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
    _layout(adaptify)
    _settings(adaptify)
    _seed(adaptify)
    _policy(adaptify)
    _running(adaptify)

    evaluate = command("evaluate", "Score a version on labelled, held-out images")
    _source(evaluate)
    evaluate.add_argument(
        "--by", metavar="COLUMN", action="append", help="also for each site, scanner or sex in it"
    )
    evaluate.add_argument("--against", metavar="REF", help="another version, on the same images")
    evaluate.add_argument(
        "--routers", action="store_true", help="also print each router's accuracy on continua"
    )
    evaluate.add_argument(
        "--report", metavar="FILE", help="the page with the curves (default: in expertbank-reports)"
    )
    _model(evaluate)
    evaluate.add_argument("--seed", type=int, help="for drawing continua (default: 0)")

    tune = command("tune", "Set thresholds for flags and referral, and register them")
    _source(tune)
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
    _policy(tune)

    command("status", "Show the champion and its tasks")
    command("history", "Show every version, with its verdict")
    report = command("report", "Write a version's report, and open it in a browser")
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
    _policy(promote)
    rollback = command("rollback", "Make the champion's parent the champion")
    retire = command("retire", "Take one task out of the bank")
    retire.add_argument("task", metavar="TASK")
    for move in (promote, rollback, retire):
        move.add_argument("--reason", metavar="TEXT", help="recorded with the version")

    reproduce = command("reproduce", "Run the CTP paper's experiments on a source", has_bank=False)
    reproduce.add_argument("source", metavar="SOURCE", help=SOURCE)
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
    _layout(reproduce)
    _settings(reproduce)
    _suite(reproduce)

    stage = command("stage", "Run one stage of dvc.yaml, as DVC does", has_bank=False)
    stage.add_argument("name", choices=["synthesize", "expert", "adaptify", "bank", "evaluate"])
    stage.add_argument("task", metavar="TASK", nargs="?", help="for 'expert' and 'adaptify'")
    command("suite", "Print the default Great Expectations suite, to edit a copy", has_bank=False)
    return parser


def _source(command: Parser) -> None:
    command.add_argument("source", metavar="SOURCE", help=SOURCE)
    command.add_argument(
        "--classes", metavar="A,B", type=values.names, help="only these, by name or MedMNIST number"
    )
    _layout(command)


def _layout(command: Parser) -> None:
    layout = command.add_argument_group("how a label table is read, where that is not plain")
    layout.add_argument(
        "--columns", metavar="ROLE=NAME,...", type=values.columns,
        help="such as path=image_id,label=dx,patient=lesion_id",
    )  # fmt: skip
    layout.add_argument("--images", metavar="FOLDER", help="where the table's images are")
    layout.add_argument(
        "--table", metavar="NAME", help="which table of a folder, or 'none' to use its folders"
    )


def _placing(command: Parser) -> None:
    command.add_argument(
        "--domain", metavar="NAME", help="the kind of image (default: found from the images)"
    )
    command.add_argument(
        "--replace", action="store_true", help="discard what a task of this name has learned"
    )


def _learning(command: Parser) -> None:
    command.add_argument(
        "--recipe", choices=RECIPE_NAMES, help="how experts are made (default: fast)"
    )
    _validation(command)
    _policy(command)
    _running(command)


def _running(command: Parser) -> None:
    where = command.add_argument_group("where it runs")
    where.add_argument(
        "--runner",
        choices=RUNNERS,
        help="in this process (default), under KFP's local runner, or on Kubeflow",
    )
    where.add_argument("--cluster", metavar="FILE", help="Kubeflow's settings, as YAML")
    for option, (key, meaning) in CLUSTER_OPTIONS.items():
        where.add_argument(option, dest=f"cluster.{key}", metavar=key.upper(), help=meaning)


def _policy(command: Parser) -> None:
    command.add_argument(
        "--policy", metavar="FILE", help="a new policy for the bank's gate, which later runs keep"
    )


def _validation(command: Parser) -> None:
    _settings(command)
    _seed(command)
    _suite(command)


def _seed(command: Parser) -> None:
    command.add_argument("--seed", type=int, help="for splits and training (default: 0)")


def _suite(command: Parser) -> None:
    command.add_argument("--suite", metavar="FILE", help="an edited copy of 'expertbank suite'")


def _report(command: Parser) -> None:
    command.add_argument(
        "--report", metavar="FILE", help="the data report (default: expertbank-reports/TASK.html)"
    )


def _settings(command: Parser) -> None:
    command.add_argument("--settings", metavar="FILE", help="settings as YAML")


def _model(command: Parser) -> None:
    command.add_argument(
        "--model",
        metavar="REF",
        help="a version's number, alias, models:/ URI or folder (default: champion)",
    )
