import gzip

import pytest
from click.testing import CliRunner

from stegokit.crypto.english import coder, model
from stegokit.train import english

COMMENTS = [f"the {colour} fox ran {n} miles" for colour in ("red", "grey") for n in range(40)]
SENTENCES = [f"we saw a purple zebra {n} times" for n in range(40)]


@pytest.mark.parametrize("size", [256, 100_000])
def test_a_trained_model_shortens_both_corpora_and_codes_other_text(size, tmp_path, monkeypatch):
    corpora, out = {tmp_path / "a.gz": COMMENTS, tmp_path / "b.gz": SENTENCES}, tmp_path / "ngrams.npz"
    for path, lines in corpora.items():
        path.write_bytes(gzip.compress("\n".join(lines).encode()))
    result = CliRunner().invoke(english.main, [*map(str, corpora), "--out", str(out), "--size", str(size)])
    assert result.exit_code == 0, result.output
    monkeypatch.setattr(coder, "load_model", lambda: model.load_model(out))
    for message, most in [
        (b"the red fox ran 7 miles", 4),
        (b"we saw a purple zebra 9 times", 6),
        (b"JQK?", 10),
    ]:
        assert coder.decode(coder.encode_within(message, most)) == message
