"""Embedding or extracting for every file in a folder, with a progress bar and a result for each."""

import copy
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from stegokit.albums.members import Progress, Workers
from stegokit.cli import reports
from stegokit.errors import InputError, NoMessageError, StegoError
from stegokit.media.files import real_path, refuse_existing, write_file
from stegokit.media.folders import require_file


class Job(NamedTuple):
    inputs: dict[str, Path]  # by the part that each plays
    output: Path
    work: Callable[[], bytes]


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


def output_clash(output: Path) -> InputError:
    return InputError(f"{output} is also an input, or another file's output.")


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
                require_file(path)
            if real_path(job.output) in inputs or claimed[job.output] is not job:
                raise output_clash(job.output)
            refuse_existing(job.output, force)
            write_file(job.output, job.work(), overwrite=force, private=private, make_folders=True)
        except StegoError as error:
            return job, copy.copy(error)  # without the traceback, which holds whole pictures
        except MemoryError:
            return job, InputError("Out of memory: allow more, or use a smaller picture.")
        return job, None

    with progress_bars() as progress:
        return list(Workers(threads, progress).map("", attempt, jobs))


def report(results: Sequence[tuple[Job, StegoError | None]], as_json: bool) -> int:
    """Print each file's result, and return the exit status of the worst."""
    rows = [
        {name: str(path) for name, path in job.inputs.items()}
        | {"output": None if error else str(job.output), "error": error and str(error)}
        for job, error in results
    ]
    reports.report(rows, as_json)
    return max(0 if error is None else 1 if isinstance(error, NoMessageError) else 2 for _, error in results)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, on a terminal."""
    with ExitStack() as open_bar:
        bars = []

        def advance(stage: str, done: int, total: int) -> None:
            if done == 1:
                bar = click.progressbar(
                    length=total, label=stage, file=sys.stderr, hidden=not sys.stderr.isatty()
                )
                bars.append(open_bar.enter_context(bar))
            bars[-1].update(1)
            if done == total:  # ends the line, before any notice is printed
                open_bar.close()

        yield advance


def require_folder(output: str | None) -> Path:
    if output is None or (os.path.lexists(Path(output)) and not os.path.isdir(output)):
        raise click.UsageError("For many files, give a folder as --output.")
    return Path(output)


def refuse_options(situation: str, **given: object) -> None:
    for option in (option for option, value in given.items() if value):
        raise click.UsageError(f"--{option.replace('_', '-')} is not for {situation}.")
