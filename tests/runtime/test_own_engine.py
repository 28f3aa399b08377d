"""What someone who writes an engine relies on."""

import inspect
import re
import typing
from pathlib import Path

import pytest

import stegokit


@pytest.mark.slow
def test_the_manuals_engine_writes_a_carrier_that_the_cpu_engine_reads(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/engines.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"## Your own engine.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    engine = names["codec"].engine
    assert (engine.name, engine.sessions) == ("mine", {})
    assert stegokit.extract("out.png", names["key"], engine="cpu") == b"meet at noon"


@pytest.mark.parametrize("public", [stegokit.Engine, stegokit.Bundle])
def test_no_public_signature_has_any(public):
    methods = [method for name, method in inspect.getmembers(public, inspect.isroutine) if name[0] != "_"]
    assert methods
    for each in (public, *methods):
        hints = str(typing.get_type_hints(each))
        # NumPy's own NDArray leaves its shape open.
        assert "Any" not in re.sub(r"ndarray\[(tuple\[typing.Any, ...\]|typing.Any)", "", hints), each
