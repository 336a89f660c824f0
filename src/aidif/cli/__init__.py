"""The `aidif` command: one thin module per subcommand."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from cyclopts import App, Parameter

from aidif.errors import AidifError

COMMANDS = (
    *("demo", "inspect", "excite", "train", "evaluate", "run", "monitor", "export"),
    *("bench", "collect", "teachers", "reproduce"),
)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows cannot take λ, or many a channel's name. Spell those out.
        sys.stdout.reconfigure(errors="backslashreplace")
    app = App(
        name="aidif",
        help="From logs of a machine to a controller that notices change. Try: aidif demo",
        version=version("aidif"),
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    arguments = sys.argv[1:] if arguments is None else arguments
    # Only the list of commands needs them all imported.
    for order, name in enumerate([name for name in arguments[:1] if name in COMMANDS] or COMMANDS):
        app.command(getattr(import_module(f"aidif.cli.{name}"), name), sort_key=order)
    try:
        app(arguments)
    except AidifError as error:
        sys.exit(f"error: {error}")
