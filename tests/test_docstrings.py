"""Every exported name is documented, and its example runs."""

import doctest
import inspect

import pytest

import stegokit

EXPORTED = {
    name: value
    for name in stegokit.__all__
    if inspect.isfunction(value := getattr(stegokit, name)) or inspect.isclass(value)
}


@pytest.mark.parametrize("name", EXPORTED)
@pytest.mark.slow
def test_the_examples_run(name, key, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert EXPORTED[name].__doc__
    names, runner = {"stegokit": stegokit, "key": key, "photo": photo[:256, :256]}, doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(EXPORTED[name], globs=names):
        runner.run(test)
    assert runner.failures == 0
    assert runner.tries > 0 or inspect.isclass(EXPORTED[name]), "a function needs an example"
