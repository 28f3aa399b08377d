"""Other ways to hide a message in a JPEG. Each gives the carrier's first plane."""

import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from stegokit.coding.ternary import odds_at, scale_for
from stegokit.media.jpeg.coefficients import Jpeg, Plane
from stegokit.media.jpeg.uniward import uniward_costs


def nonzero_matching(plane: Plane, rng: np.random.Generator) -> Plane:
    """LSB matching in every nonzero AC coefficient: weak enough to be a detector's control."""
    steps = rng.choice(np.array([-1, 0, 0, 1], np.int16), plane.coefficients.shape) * (
        plane.coefficients != 0
    )
    steps[..., 0] = 0
    return replace(plane, coefficients=plane.coefficients + steps)


def j_uniward(plane: Plane, bits: int, rng: np.random.Generator) -> Plane:
    """Simulated with ideal ternary coding, over all 64 frequencies, with no header or tag."""
    costs = uniward_costs(plane, slice(0, plane.shape[0]), np.arange(64)).transpose(1, 2, 0)
    odds = odds_at(costs, scale_for(costs, costs, bits / costs.size))
    draws = rng.random(costs.shape) * (1 + 2 * odds)
    return replace(
        plane, coefficients=plane.coefficients + (draws < odds) - (draws > 1 + odds).astype(np.int16)
    )


def steghide(cover: bytes, bits: int, rng: np.random.Generator) -> Plane | None:
    """The program itself, which must be installed. None if the message does not fit."""
    with TemporaryDirectory() as folder:
        Path(folder, "cover.jpg").write_bytes(cover)
        Path(folder, "message").write_bytes(rng.bytes(bits // 8))
        command = ["steghide", "embed", "-cf", "cover.jpg", "-ef", "message", "-p", "x", "--dontembedname"]
        if subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode:
            return None
        return Jpeg(Path(folder, "cover.jpg").read_bytes()).planes[0]
