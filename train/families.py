"""Finding a model family's recipe and task. Each is a subpackage that exposes `Recipe` and `Task`."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import tomli
from pydantic import ValidationError

from stegokit.errors import InputError
from stegokit.media.files import PathName, read_file
from stegokit.media.text import decode_text
from stegokit.train.recipe import Recipe
from stegokit.train.task import Task

# By the name that recipes and bundles store: the family's module in `train` and in `export`.
FAMILIES = {"clpstnet": "lossless", "glow": "glow", "jpeg": "jpeg", "robust": "robust", "text": "text"}
RECIPES = Path(__file__).parent / "recipes"


def parse_recipe(fields: Mapping[str, Any]) -> Recipe:
    if str(fields.get("family")) not in FAMILIES:
        raise InputError(f"A recipe's family is one of {', '.join(FAMILIES)}, not {fields.get('family')!r}.")
    schema: type[Recipe] = import_module(f"stegokit.train.{FAMILIES[fields['family']]}").Recipe
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"The recipe is invalid. {'; '.join(faults)}.") from error


def load_recipe(source: PathName, **changes: Any) -> Recipe:
    """Read a shipped recipe by name, or a TOML file, and replace top-level fields with `changes`."""
    shipped = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    path = shipped.get(str(source), Path(source))
    if not path.is_file():
        raise InputError(f"{source} is neither a recipe file nor one of {', '.join(shipped)}.")
    try:
        fields = tomli.loads(decode_text(read_file(path, 2**20)))
    except tomli.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}") from error
    return parse_recipe(fields | changes)


def build_task(recipe: Recipe) -> Task:
    task: Task = import_module(f"stegokit.train.{FAMILIES[recipe.family]}").Task(recipe)
    return task
