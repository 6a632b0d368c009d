"""The commands and their options. An option's name is its verb's keyword."""

import argparse
import csv
from typing import NoReturn

from expertbank import __version__
from expertbank.errors import UsageError
from expertbank.settings import DEFAULT_BANK, ROUTERS

SOURCE = (
    "class folders, a label table, a MedMNIST .npz or medmnist:NAME, a .zip or .tar.gz, or s3://..."
)
EPILOG = "Exit codes: 0 done; 2 bad usage or data refused; 3 refused by the gate; 1 anything else."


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

    demo = command("demo", "Learn three synthetic tasks, then predict", has_bank=False)
    demo.add_argument("--folder", help="for its images and its registry (default: expertbank-demo)")
    _settings(demo)

    learn = command("learn", "Learn one task, and register the bank that holds it")
    _source(learn)
    learn.add_argument(
        "--task", metavar="NAME", required=True, help="a known name replaces that task's expert"
    )
    learn.add_argument("--recipe", choices=["fast"], help="how the expert is made (default: fast)")
    learn.add_argument(
        "--runner",
        choices=["local", "kfp-local"],
        help="in this process (default), or as a KFP pipeline",
    )
    learn.add_argument("--policy", metavar="FILE", help="the gate's thresholds, as YAML")
    _validation(learn)

    validate = command("validate", "Check a task's data, without learning it")
    _source(validate)
    validate.add_argument("--task", metavar="NAME", help="the name that it would be learned under")
    _validation(validate)

    predict = command("predict", "Label images, folders and videos")
    predict.add_argument("paths", metavar="PATH", nargs="+", help="folders are searched in depth")
    predict.add_argument(
        "--continuum", action="store_true", help="the images of one folder belong to one task"
    )
    predict.add_argument("--task", metavar="NAME", help="the task is known")
    predict.add_argument("--router", choices=ROUTERS, help="what picks the task (default: blend)")
    _model(predict)

    evaluate = command("evaluate", "Score a version on labelled, held-out images")
    _source(evaluate)
    _model(evaluate)
    evaluate.add_argument("--seed", type=int, help="for drawing continua (default: 0)")

    command("status", "Show the champion and its tasks")
    command("suite", "Print the default Great Expectations suite, to edit a copy", has_bank=False)
    return parser


def _source(command: Parser) -> None:
    command.add_argument("source", metavar="SOURCE", help=SOURCE)
    command.add_argument(
        "--classes", metavar="A,B", type=_names, help="only these, by name or MedMNIST number"
    )


def _validation(command: Parser) -> None:
    _settings(command)
    command.add_argument("--seed", type=int, help="for splits and training (default: 0)")
    command.add_argument("--suite", metavar="FILE", help="an edited copy of 'expertbank suite'")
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


def _names(text: str) -> list[str]:
    """A name that holds a comma goes in double quotes."""
    names = [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]
    if not any(names):
        raise argparse.ArgumentTypeError("name at least one class")
    return list(filter(None, names))
