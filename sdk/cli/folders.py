"""Embedding or extracting for every file in a folder, with a progress bar and a result for each."""

import copy
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from stegokit.cli import reports
from stegokit.errors import InputError, NoMessageError, StegoError
from stegokit.media.files import real_path, refuse_existing, write_file
from stegokit.parallel import in_threads

_HIDDEN_BY_WINDOWS = ("thumbs.db", "desktop.ini")


class Job(NamedTuple):
    inputs: dict[str, Path]  # by the part that each plays
    output: Path
    work: Callable[[], bytes]


def files_in(folder: Path, output: Path) -> list[Path]:
    """At any depth and in order of name, apart from hidden files, links to folders and an output folder.

    A broken link or unreadable subfolder is listed too, so that it fails in its own job and is reported.
    """
    found: list[Path] = []
    results = real_path(output)
    for parent, subfolders, names in os.walk(
        folder, onerror=lambda error: found.append(Path(error.filename))
    ):
        subfolders[:] = [
            name for name in subfolders if not is_hidden(name) and real_path(Path(parent, name)) != results
        ]
        found.extend(Path(parent, name) for name in names if not is_hidden(name))
    if not found or found == [folder]:
        raise InputError(f"{folder} holds no files that can be read.")
    return sorted(found)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _HIDDEN_BY_WINDOWS


def refuse_unlisted(files: Iterable[Path]) -> None:
    """What an unreadable folder holds is unknown, and so is the place in the order of everything after it."""
    for path in filter(os.path.isdir, files):
        raise InputError(f"Cannot read the folder {path}, so messages and covers cannot be paired.")


def renamed(files: Sequence[Path], folder: Path, output: Path, suffixes: Iterable[str]) -> list[Path]:
    """The same names under `output`, with new extensions. Names that would clash keep the old one too."""
    names = [(path.relative_to(folder), suffix) for path, suffix in zip(files, suffixes, strict=False)]
    uses = Counter(str(name.with_suffix(suffix)).casefold() for name, suffix in names)
    return [
        output
        / (
            f"{name}{suffix}"
            if uses[str(name.with_suffix(suffix)).casefold()] > 1
            else name.with_suffix(suffix)
        )
        for name, suffix in names
    ]


def run_all(
    jobs: Sequence[Job], also_read: Iterable[Path | None], *, threads: int | None, force: bool, private: bool
) -> list[tuple[Job, StegoError | None]]:
    """One failure does not stop the rest."""
    inputs = {
        real_path(path) for path in (*also_read, *(p for job in jobs for p in job.inputs.values())) if path
    }
    claimed = {job.output: job for job in jobs}

    def attempt(job: Job) -> tuple[Job, StegoError | None]:
        try:
            for path in job.inputs.values():
                _require_file(path)
            if real_path(job.output) in inputs or claimed[job.output] is not job:
                raise InputError(f"{job.output} is also an input, or another file's output.")
            refuse_existing(job.output, force)
            write_file(job.output, job.work(), overwrite=force, private=private, make_folders=True)
        except StegoError as error:
            return job, copy.copy(error)  # without the traceback, which holds whole pictures
        except MemoryError:
            return job, InputError("Out of memory: allow more, or use a smaller picture.")
        return job, None

    results = in_threads(attempt, jobs, threads)
    with click.progressbar(results, len(jobs), file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        return list(bar)


def _require_file(path: Path) -> None:
    """Reading a pipe or a device that lies in a folder might never end."""
    if not os.path.isfile(path):
        cause = "an unreadable folder" if os.path.isdir(path) else "a broken link, or not a regular file"
        raise InputError(f"Cannot read {path}: it is {cause}.")


def report(results: Sequence[tuple[Job, StegoError | None]], as_json: bool) -> int:
    """Print each file's result, and return the exit status of the worst."""
    rows = [
        {name: str(path) for name, path in job.inputs.items()}
        | {"output": None if error else str(job.output), "error": error and str(error)}
        for job, error in results
    ]
    reports.report(rows, as_json)
    return max(0 if error is None else 1 if isinstance(error, NoMessageError) else 2 for _, error in results)


def require_folder(output: str | None) -> Path:
    if output is None or (os.path.lexists(Path(output)) and not os.path.isdir(output)):
        raise click.UsageError("With a folder as input, give a folder as --output.")
    return Path(output)


def refuse_for_one_file(**given: object) -> None:
    for option in (option for option, value in given.items() if value):
        raise click.UsageError(f"--{option} is for folders.")
