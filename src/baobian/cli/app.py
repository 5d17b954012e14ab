"""The `baobian` command. Subcommands import their dependencies lazily, which keeps `--help` fast."""

import io
import signal
import sys
from typing import Annotated

import typer

from baobian import __version__
from baobian.cli.audit import audit
from baobian.cli.compare import compare
from baobian.cli.device_option import add_device_option
from baobian.cli.embed import embed
from baobian.cli.evaluate import evaluate
from baobian.cli.explain import explain
from baobian.cli.info import info
from baobian.cli.opinions import opinions
from baobian.cli.optional_values import OptionalValueCommand
from baobian.cli.output import format_message, print_stderr, print_stdout
from baobian.cli.predict import predict
from baobian.cli.report import report
from baobian.cli.serve import serve
from baobian.cli.signals import exit_on_signal, set_hangup_handler
from baobian.cli.train import train
from baobian.cli.tune import tune
from baobian.utils.errors import BaobianError
from baobian.utils.logging import redirect_logging

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    train,
    evaluate,
    predict,
    opinions,
    explain,
    report,
    audit,
    embed,
    compare,
    tune,
    serve,
    info,
):
    command_class = OptionalValueCommand if command in (predict, tune) else None
    callback = command if command in (audit, embed) else add_device_option(command)
    app.command(cls=command_class, no_args_is_help=command not in (info, serve))(callback)


@app.callback(invoke_without_command=True)
def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Sentiment analysis of Chinese and English reviews."""
    if version:
        print_stdout(f"baobian {__version__}")
        raise typer.Exit


def main() -> None:
    """Run the command in `sys.argv`. Expected errors print one line and exit with status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A GBK console cannot encode emoji.
    signal.signal(signal.SIGTERM, exit_on_signal)
    set_hangup_handler(exit_on_signal)
    try:
        with redirect_logging(print_stderr):
            app(prog_name="baobian")  # Typer handles Ctrl-C and a closed pipe silently.
    except BaobianError as error:
        _exit_with_error(error.message)
    except OSError as error:
        _exit_with_error(f"{error.filename or 'Input or output failed'}: {error.strerror or error}.")
    except MemoryError:
        _exit_with_error("Out of memory. Use fewer rows or smaller settings.")


def _exit_with_error(message: str) -> None:
    print_stderr(f"Error: {format_message(message)}")
    sys.exit(1)
