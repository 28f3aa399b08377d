"""The `stegokit` command. Exit status: 0 done, 1 no message found, 2 anything else."""

import gc
import io
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

import click

from stegokit import __version__
from stegokit.cli.notices import engine_notices
from stegokit.errors import InputError, NoMessageError, StegoError
from stegokit.media.files import KEY_LIKE

_NAMES = (
    "keygen",
    "embed",
    "extract",
    "capacity",
    "models",
    "demo",
    "doctor",
    "train",
    "export",
    "bench",
    "evaluate",
)


class _Commands(click.Group):
    """Each command is a module of its name, imported when it is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_NAMES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{name}"), name) if name in _NAMES else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _refuse_repeats(command, rest)
        return name, command, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if any(map(KEY_LIKE.search, args)):  # before any usage error can repeat it
            raise InputError("A key is never an argument, where other users can see it: give --key FILE.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError as error:  # click would make this status 1, which means "no message"
            raise InputError(f"Cannot write the output: {error.strerror}.") from error


def _refuse_repeats(command: click.Command, arguments: list[str]) -> None:
    """click would keep an option's last value and silently drop the others."""
    *_, seen = command.make_parser(click.Context(command, resilient_parsing=True)).parse_args(list(arguments))
    for option in seen:
        if (
            isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
            and seen.count(option) > 1
        ):
            raise click.UsageError(
                f"{' / '.join(option.opts)} takes one value, and was given more than once."
            )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def _stegokit() -> None:
    """Hide a message in a photograph, a generated image or generated text."""
    context = click.get_current_context()
    context.with_resource(engine_notices())
    context.with_resource(warnings.catch_warnings())
    warnings.filterwarnings("ignore", module=r"PIL\.")  # about faulty tags, which are skipped as by a viewer


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        gc.freeze()  # the imports last as long as the process: spare the collector from visiting them
    if sys.stderr is None:  # closed: `print` would send errors to standard output, among the data
        sys.stderr = io.StringIO()
    try:
        return int(_stegokit.main(arguments, "stegokit", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        print("stegokit: interrupted.", file=sys.stderr)
    except (StegoError, OSError) as error:
        print(f"stegokit: {error}", file=sys.stderr)
        return 1 if isinstance(error, NoMessageError) else 2
    except MemoryError:
        print("stegokit: out of memory: allow more, or use a smaller picture.", file=sys.stderr)
    except Exception:
        # Left to Python, a fault would exit with 1 and read as "no message".
        traceback.print_exc()
    return 2
