"""Builds the command line's parser, whose help lists the commands by job.

Nothing here reads the environment. The functions do, so that Python and the command line agree.
"""

import argparse
from typing import NoReturn

from expertbank import __version__
from expertbank.cli.commands import JOBS
from expertbank.errors import UsageError
from expertbank.settings import DEFAULT_BANK

EPILOG = (
    "Exit codes: 0 done; 2 bad usage or data refused; 3 refused by the gate;\n"
    "4 drift was found, with --check; 1 anything else."
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See '{self.prog} --help'.")


def build() -> Parser:
    parser = Parser(
        prog="expertbank",
        suggest_on_error=True,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"expertbank {__version__}")
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", help="one of those above"
    )
    lines = ["Learn medical imaging tasks one at a time, without keeping old images."]

    def command(name: str, summary: str, *, has_bank: bool = True) -> Parser:
        lines.append(f"  {name:<11}{summary}")
        added = commands.add_parser(
            name, description=summary, epilog=EPILOG, argument_default=argparse.SUPPRESS
        )
        added.add_argument("--json", action="store_true", default=False, help="print JSON")
        if has_bank:
            added.add_argument(
                "--bank", metavar="NAME", help=f"the registered model (default: {DEFAULT_BANK})"
            )
        return added

    for job, add_commands in JOBS.items():
        lines.append(f"\n{job}:")
        add_commands(command)
    parser.description = "\n".join(lines)
    return parser
