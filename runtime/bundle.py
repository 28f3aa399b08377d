"""A bundle is a model's folder: ONNX graphs, weights, a manifest with their hashes, and a model card."""

import hashlib
import json
import shutil
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from stegokit.runtime.errors import ModelError
from stegokit.runtime.manifest import (
    BUNDLE_FORMAT,
    CARD_FILE,
    MANIFEST_FILE,
    PLANS_FOLDER,
    GraphSpec,
    Manifest,
)

Settings = TypeVar("Settings", bound=BaseModel)


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    try:
        fields = json.loads(path.read_bytes())
        found = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(found, int) and found > BUNDLE_FORMAT:
            raise ModelError(
                f"{folder} has bundle format {found}, newer than {BUNDLE_FORMAT}: upgrade stegokit."
            )
        return Manifest.model_validate(fields)
    except OSError as error:
        raise ModelError(f"{folder} is not a model bundle: cannot read {MANIFEST_FILE}.") from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not a valid manifest: {error}") from error


def bundle_entries(folder: Path) -> set[str]:
    """The names of the files and folders that make up the bundle in `folder`. Empty if it is not a bundle."""
    try:
        return {MANIFEST_FILE, CARD_FILE, PLANS_FOLDER, *read_manifest(folder).sha256}
    except ModelError:
        return set()


@dataclass(frozen=True)
class Bundle:
    """A model's folder and its manifest. Get one from `codec.bundle`, or from `Bundle.open`.

    Example:
        >>> bundle = stegokit.load("glow-terrain").bundle
        >>> bundle.path(bundle.graph("forward").file).name
        'forward.onnx'
    """

    folder: Path
    manifest: Manifest
    _verified: dict[str, tuple[int, ...]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> "Bundle":
        """Read the manifest and check every file's hash, or raise `ModelError`."""
        manifest = read_manifest(Path(folder))  # first, since `resolve` raises for a loop of links
        bundle = cls(Path(folder).resolve(), manifest)
        bundle.verify()
        return bundle

    def verify(self) -> None:
        """Raise `ModelError` if a file no longer matches its hash. Only changed files are hashed again."""
        for name in {*self.manifest.sha256, *(graph.file for graph in self.manifest.graphs.values())}:
            self._verify(name)

    def path(self, name: str) -> Path:
        """Where a file that the manifest lists is. Any other name raises `ModelError`."""
        if name not in self.manifest.sha256:
            raise ModelError(f"The manifest in {self.folder} has no hash for {name!r}.")
        # Windows' rules are used everywhere, since they catch both kinds of slash and drive letters.
        if PureWindowsPath(name).name != name or name == "..":
            raise ModelError(f"The manifest in {self.folder} names {name!r}, a path that leaves its folder.")
        return self.folder / name

    def graph(self, name: str) -> GraphSpec:
        """A graph's file name, inputs and outputs."""
        if name not in self.manifest.graphs:
            raise ModelError(f"The bundle in {self.folder} has no graph {name!r}.")
        return self.manifest.graphs[name]

    def read(self, name: str) -> bytes:
        self._verify(name)
        return self.path(name).read_bytes()

    def copy_to(self, folder: Path) -> "Bundle":
        """Copy the ONNX bundle and its card into an existing folder."""
        for name in bundle_entries(self.folder):
            if (self.folder / name).is_file():
                shutil.copyfile(self.folder / name, folder / name)
        return Bundle.open(folder)

    def settings(self, schema: type[Settings]) -> Settings:
        try:
            return schema.model_validate(self.manifest.settings)
        except ValidationError as error:
            raise ModelError(f"The manifest in {self.folder} has invalid settings: {error}") from error

    def record(self, name: str, schema: type[Settings]) -> Settings:
        """Read one of the bundle's JSON files."""
        try:
            return schema.model_validate_json(self.read(name))
        except ValidationError as error:
            raise ModelError(f"{self.path(name)} is invalid: {error}") from error

    def _verify(self, name: str) -> None:
        path = self.path(name)
        try:
            status = path.stat()
            signature = status.st_ino, status.st_size, status.st_mtime_ns
            if self._verified.get(name) == signature:
                return
            found = sha256_of(path)
        except (OSError, ValueError) as error:
            raise ModelError(f"Cannot read {path}: copy or export the bundle again.") from error
        if found != self.manifest.sha256[name]:
            raise ModelError(
                f"{path} does not match its hash in the manifest: it is truncated or changed. "
                "Copy or export the bundle again."
            )
        self._verified[name] = signature
