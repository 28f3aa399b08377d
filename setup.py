"""The package is described in pyproject.toml. An old setuptools would ignore that, and build an empty one."""

import setuptools

if int(setuptools.__version__.split(".")[0]) < 77:
    raise SystemExit(
        f"stegokit needs setuptools 77 or later, and pip is building with {setuptools.__version__}: "
        "run `pip install --upgrade pip setuptools`, then install again."
    )
setuptools.setup()
