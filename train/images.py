"""Training pictures from a folder or a zip file."""

import logging
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stegokit.errors import InputError
from stegokit.media.pictures import Pixels, read_picture
from stegokit.train.folders import files_under

_VALIDATION_FOLDERS = {"val", "valid", "validation"}
_HELD_OUT_SHARE = 0.04
_NOT_A_PICTURE = "Its extension is not a picture's."
_LOSSY_FILE = re.compile(rb"\xff\xd8|.{4}ftyp|RIFF.{4}WEBP(?!VP8L)", re.DOTALL)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImageData:
    train: list[Pixels]
    validation: list[Pixels]


def load_images(source: Path, *, min_side: int = 1, exclude: Collection[str] = ()) -> ImageData:
    """Decode every RGB picture outside `test` folders and those named in `exclude`.

    Without a `val` folder, a fixed 4% is held out, chosen by file name.
    """
    train: dict[PurePosixPath, Pixels] = {}
    validation: dict[PurePosixPath, Pixels] = {}
    for name, pixels in read_images(source, min_side=min_side, exclude={"test", *exclude}):
        held_out = _VALIDATION_FOLDERS.intersection(part.lower() for part in name.parent.parts)
        (validation if held_out else train)[name] = pixels
    if not validation:
        by_hash = sorted(train, key=lambda name: zlib.crc32(name.name.encode(errors="replace")))
        validation = {name: train.pop(name) for name in by_hash[: max(1, int(_HELD_OUT_SHARE * len(train)))]}
    if not train:
        raise InputError(
            f"{source} needs at least two pictures of {min_side}x{min_side} or more, outside `test`."
        )
    return ImageData(list(train.values()), list(validation.values()))


class Found(NamedTuple):
    name: PurePosixPath
    pixels: Pixels  # RGB
    lossy: bool  # stored as JPEG or the like


class Skipped(NamedTuple):
    name: PurePosixPath
    reason: str


def read_images(
    source: Path, *, min_side: int = 1, exclude: Collection[str] = ()
) -> Iterator[tuple[PurePosixPath, Pixels]]:
    """Yield each picture's name and RGB pixels, in order of name. Pictures that cannot be used are logged."""
    for each in scan_images(source, min_side=min_side, exclude=exclude):
        if isinstance(each, Found):
            yield each.name, each.pixels
        elif each.reason != _NOT_A_PICTURE:
            logger.warning("Skipped %s: %s", *each)


def scan_images(
    source: Path, *, min_side: int = 1, exclude: Collection[str] = ()
) -> Iterator[Found | Skipped]:
    """Each file outside the folders named in `exclude`, decoded or skipped, in order of name."""
    excluded = {"__macosx", *(folder.lower() for folder in exclude)}
    suffixes = {".heic", ".heif", *Image.registered_extensions()}
    for name, file in _files(source):
        if excluded.intersection(map(str.lower, name.parent.parts)):
            continue
        try:
            if name.suffix.lower() not in suffixes:
                raise InputError(_NOT_A_PICTURE)
            picture = read_picture(data := file.read_bytes())
            if min(picture.size) < min_side:
                raise InputError(f"It is smaller than {min_side}x{min_side}.")
        except (InputError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            yield Skipped(name, str(getattr(error, "strerror", None) or error))
        else:
            yield Found(name, picture.rgb(), _LOSSY_FILE.match(data) is not None)


def _files(source: Path) -> Iterator[tuple[PurePosixPath, Path | zipfile.Path]]:
    if source.is_dir():
        for path in files_under(source):
            yield PurePosixPath(path.relative_to(source).as_posix()), path
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            for name in sorted(each.filename for each in archive.infolist() if not each.is_dir()):
                yield PurePosixPath(name), zipfile.Path(archive, name)
    else:
        raise InputError(f"{source} is neither a folder nor a zip file.")


def random_crops(pictures: Sequence[Pixels], count: int, side: int, rng: np.random.Generator) -> Tensor:
    """`count` square crops, half of them mirrored, as floats from 0 to 255 with channels first."""
    crops = []
    for index in rng.integers(len(pictures), size=count):
        picture = pictures[index]
        top, left = (rng.integers(length - side + 1) for length in picture.shape[:2])
        crops.append(picture[top : top + side, left : left + side][:, :: rng.choice((1, -1))])
    return as_batch(crops)


def centre(picture: Pixels, side: int) -> Pixels:
    top, left = (max(0, length - side) // 2 for length in picture.shape[:2])
    return picture[top : top + side, left : left + side]


def as_batch(pictures: Sequence[Pixels]) -> Tensor:
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2).float().contiguous()


def as_pixels(batch: Tensor) -> list[Pixels]:
    return list(batch.detach().permute(0, 2, 3, 1).byte().contiguous().cpu().numpy())


def grid(pictures: Tensor, columns: int) -> Tensor:
    """Tile a batch whose length is a multiple of `columns` into one picture."""
    return torch.cat([torch.cat(list(row), dim=2) for row in pictures.split(columns)], dim=1)
