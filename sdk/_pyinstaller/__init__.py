"""Hooks that tell PyInstaller about the modules and files that stegokit finds by name when it runs."""

from pathlib import Path


def hook_folders() -> list[str]:
    """The `pyinstaller40` entry point."""
    return [str(Path(__file__).parent)]
