"""Embedding or extracting for every file in a folder, with a progress bar and a result for each."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from stegokit.cli import reports
from stegokit.errors import InputError, NoMessageError, StegoError
from stegokit.media.files import refuse_existing, write_file
from stegokit.parallel import in_threads

_HIDDEN_BY_WINDOWS = ("thumbs.db", "desktop.ini")


class Job(NamedTuple):
    inputs: dict[str, Path]  # by the part that each plays
    output: Path
    work: Callable[[], bytes]


def files_in(folder: Path, output: Path) -> list[Path]:
    """At any depth and in order of name, apart from hidden files and an output folder inside it."""
    results = output.resolve()
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and path.name.lower() not in _HIDDEN_BY_WINDOWS
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (results in path.resolve().parents and folder.resolve() in results.parents)
    ]
    if not files:
        raise InputError(f"{folder} holds no files.")
    return files


def renamed(files: Sequence[Path], folder: Path, output: Path, suffix: str) -> list[Path]:
    """The same names under `output`, with a new extension. Names that would clash keep the old one too."""
    names = [path.relative_to(folder) for path in files]
    stems = Counter(str(name.with_suffix("")).casefold() for name in names)
    return [
        output
        / (f"{name}{suffix}" if stems[str(name.with_suffix("")).casefold()] > 1 else name.with_suffix(suffix))
        for name in names
    ]


def run_all(
    jobs: Sequence[Job], also_read: Iterable[Path | None], *, threads: int | None, force: bool, private: bool
) -> list[tuple[Job, StegoError | None]]:
    """One failure does not stop the rest."""
    inputs = {
        path.resolve() for path in (*also_read, *(p for job in jobs for p in job.inputs.values())) if path
    }
    claimed = {job.output: job for job in jobs}

    def attempt(job: Job) -> tuple[Job, StegoError | None]:
        try:
            if job.output.resolve() in inputs or claimed[job.output] is not job:
                raise InputError(f"{job.output} is also an input, or another file's output.")
            refuse_existing(job.output, force)
            write_file(job.output, job.work(), overwrite=force, private=private, make_folders=True)
        except StegoError as error:
            return job, type(error)(str(error))  # without the traceback, which holds whole pictures
        return job, None

    results = in_threads(attempt, jobs, threads)
    with click.progressbar(results, len(jobs), file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        return list(bar)


def report(results: Sequence[tuple[Job, StegoError | None]], as_json: bool) -> int:
    """Print each file's result, and return the exit status of the worst."""
    rows = [
        {name: str(path) for name, path in job.inputs.items()}
        | {"output": None if error else str(job.output), "error": error and str(error)}
        for job, error in results
    ]
    reports.report(rows, as_json)
    return max(0 if error is None else 1 if isinstance(error, NoMessageError) else 2 for _, error in results)


def require_folder(output: Path | None) -> Path:
    if output is None or (output.exists() and not output.is_dir()):
        raise click.UsageError("With a folder as input, give a folder as --output.")
    return output


def refuse_for_one_file(**given: object) -> None:
    for option in (option for option, value in given.items() if value):
        raise click.UsageError(f"--{option} is for folders.")
