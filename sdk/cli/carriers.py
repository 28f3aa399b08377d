"""The options that choose a model, and those that the carriers declare."""

import click

from stegokit.choice import Chooser
from stegokit.cli import options
from stegokit.registry import codec_classes, installed_codecs, load

model = click.option("--model", "-m", help="An installed name or a bundle folder.  [default: chosen to suit]")
cover = click.option("--cover", "-c", type=options.PATH, help="The photograph to hide the message in.")
robust = click.option(
    "--robust", is_flag=True, help="Make a short message survive recompression and resizing."
)
quality = click.option("--quality", type=click.IntRange(1, 100), help="For JPEG and lossy WebP.")
file_format = click.option(
    "--format",
    metavar="NAME",
    help="jpeg, png, tiff, bmp, webp, webp-lossless or txt.  [default: to suit the output or cover]",
)


class CarrierCommand(click.Command):
    """Offers, after its own options, those in the specs of the registered carriers."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        declared = {
            option.name: click.Option(
                [f"--{option.name.replace('_', '-')}"],
                help=option.help,
                type=option.parse,
                metavar=option.name.upper(),
            )
            for codec in codec_classes()
            for option in codec.spec.options
            if option.sets_capacity or self.name == "embed"
        }
        own = super().get_params(ctx)
        return [*own[:-1], *declared.values(), own[-1]]  # --help stays last


def chooser(
    model: str | None, format: str | None, robust: bool, engine: str = "cpu", threads: int | None = 1
) -> Chooser:
    models = (
        installed_codecs(engine, threads) if model is None else load(model, engine=engine, threads=threads)
    )
    return Chooser(models, format, robust)
