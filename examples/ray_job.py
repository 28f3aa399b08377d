"""A Ray Data job that hides a message in every photograph of a folder.

    python examples/ray_job.py my.key secret.bin photos/ carriers/

It starts a local cluster, unless RAY_ADDRESS names one whose nodes all see the output folder. Each worker
is sent the key.
"""

import os
import sys
from pathlib import Path
from typing import Any

import ray

import stegokit


class Embed:
    """Ray builds one for each worker, so the model loads once there."""

    def __init__(self, key: stegokit.Key, message: bytes, photos: Path, output: Path) -> None:
        self.codec = stegokit.load("clpstnet", threads=1)
        self.key, self.message, self.photos, self.output = key, message, photos, output

    def __call__(self, row: dict[str, Any]) -> dict[str, str]:
        name = Path(row["path"]).relative_to(self.photos)
        carrier = self.output / f"{name}.png"
        carrier.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.codec.embed(self.message, self.key, row["bytes"]).save(carrier)
        except stegokit.StegoError as error:
            return {"file": str(name), "error": str(error)}
        return {"file": str(name), "error": ""}


def main(key: Path, message: Path, photos: Path, output: Path) -> int:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if "RAY_ADDRESS" not in os.environ:
        ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1")
    results = ray.data.read_binary_files(str(photos), include_paths=True).map(
        Embed,
        fn_constructor_args=(stegokit.Key.load(key), message.read_bytes(), photos, output),
        num_cpus=0.5,
    )
    rows = results.take_all()
    for row in rows:
        print(f"{row['file']}: {row['error'] or 'done'}")
    return 2 if any(row["error"] for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main(*(Path(argument).resolve() for argument in sys.argv[1:])))
