import click

from stegokit.cli import options, streams
from stegokit.crypto.keys import Key, generate_passphrase


@click.command()
@streams.output
@click.option("--passphrase", is_flag=True, help="Make a random passphrase, to type in place of a key file.")
@options.force
def keygen(output: str | None, passphrase: bool, force: bool) -> None:
    """Make a random key, in a file that only its owner can read."""
    text = f"{generate_passphrase()}\n" if passphrase else Key.generate().to_text()
    streams.write_output(streams.output_file(output), text.encode(), force, private=True)
