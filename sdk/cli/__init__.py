"""The `stegokit` command. Exit status: 0 done, 1 no message found, 2 anything else."""

import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

import click

from stegokit.cli.notices import engine_notices
from stegokit.errors import InputError, NoMessageError, StegoError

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

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError as error:  # click would make this status 1, which means "no message"
            raise InputError(f"Cannot write the output: {error.strerror}.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stegokit")
def _stegokit() -> None:
    """Hide a message in a photograph, a generated image or generated text."""
    # Pillow warns from 89 megapixels, which is within stegokit's own limit.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    click.get_current_context().with_resource(engine_notices())


def main(arguments: Sequence[str] | None = None) -> int:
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
