"""The options that several commands share. Each function adds some to a command."""

from argparse import ArgumentParser as Parser
from argparse import _ArgumentGroup

from expertbank.cli import values
from expertbank.settings import RECIPE_NAMES, RUNNERS

SOURCE = (
    "class folders, a label table, a MedMNIST .npz or medmnist:NAME, a .zip or .tar.gz, or s3://..."
)
CLUSTER_OPTIONS = {
    "--kfp-host": ("host", "Kubeflow Pipelines' API; $KFP_TOKEN holds any token"),
    "--namespace": ("namespace", "of the run"),
    "--experiment": ("experiment", "in Kubeflow (default: expertbank)"),
    "--image": ("image", "that the pods run"),
}


def source(command: Parser) -> None:
    command.add_argument("source", metavar="SOURCE", help=SOURCE)
    command.add_argument(
        "--classes", metavar="A,B", type=values.names, help="only these, by name or MedMNIST number"
    )
    layout(command)


def layout(command: Parser) -> None:
    layout = command.add_argument_group("how a label table is read, where that is not plain")
    layout.add_argument(
        "--columns", metavar="ROLE=NAME,...", type=values.columns,
        help="such as path=image_id,label=dx,patient=lesion_id",
    )  # fmt: skip
    layout.add_argument("--images", metavar="FOLDER", help="where the table's images are")
    layout.add_argument(
        "--table", metavar="NAME", help="which table of a folder, or 'none' to use its folders"
    )


def placing(command: Parser) -> None:
    command.add_argument(
        "--domain", metavar="NAME", help="the kind of image (default: found from the images)"
    )
    command.add_argument(
        "--replace", action="store_true", help="discard what a task of this name has learned"
    )


def learning(command: Parser) -> None:
    command.add_argument(
        "--recipe", choices=RECIPE_NAMES, help="how experts are made (default: fast)"
    )
    validation(command)
    policy(command)
    running(command)


def running(command: Parser) -> None:
    where = command.add_argument_group("where it runs")
    where.add_argument(
        "--runner",
        choices=RUNNERS,
        help="in this process (default), under KFP's local runner, or on Kubeflow",
    )
    cluster(where)


def cluster(where: _ArgumentGroup) -> None:
    where.add_argument("--cluster", metavar="FILE", help="Kubeflow's settings, as YAML")
    for option, (key, meaning) in CLUSTER_OPTIONS.items():
        where.add_argument(option, dest=f"cluster.{key}", metavar=key.upper(), help=meaning)


def policy(command: Parser) -> None:
    command.add_argument(
        "--policy", metavar="FILE", help="a new policy for the bank's gate, which later runs keep"
    )


def validation(command: Parser) -> None:
    settings(command)
    seed(command)
    suite(command)


def seed(command: Parser) -> None:
    command.add_argument("--seed", type=int, help="for splits and training (default: 0)")


def suite(command: Parser) -> None:
    command.add_argument("--suite", metavar="FILE", help="an edited copy of 'expertbank suite'")


def report(command: Parser) -> None:
    command.add_argument(
        "--report", metavar="FILE", help="the data report (default: expertbank-reports/TASK.html)"
    )


def settings(command: Parser) -> None:
    command.add_argument("--settings", metavar="FILE", help="settings as YAML")


def model(command: Parser) -> None:
    command.add_argument(
        "--model",
        metavar="REF",
        help="a version's number, alias, models:/ URI or folder (default: champion)",
    )


def unlabelled(command: Parser) -> None:
    command.add_argument("paths", metavar="PATH", nargs="+", help="a file, a folder or a table")
    command.add_argument("--domain", metavar="NAME", help="the kind of image is known")
    layout(command)
    model(command)


def page(command: Parser, what: str) -> None:
    command.add_argument(
        "--report", metavar="FILE", help=f"{what} (default: in expertbank-reports)"
    )
