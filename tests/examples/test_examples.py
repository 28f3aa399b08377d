import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import stegokit
from stegokit.bench.sample import SAMPLE_PHOTO

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def service(tmp_path, key):
    key.save(tmp_path / "my.key")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = ["uvicorn", "--app-dir", EXAMPLES, "--fd", str(listener.fileno()), "service:app"]
        environment = os.environ | {"STEGOKIT_KEY_FILE": str(tmp_path / "my.key")}
        server = subprocess.Popen(
            [sys.executable, "-m", *command], env=environment, pass_fds=[listener.fileno()]
        )
        address = "http://{}:{}".format(*listener.getsockname())
    with server, httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        yield client
        server.terminate()


@pytest.mark.slow
def test_the_service_embeds_extracts_and_explains(service, key, rng):
    photo, message = SAMPLE_PHOTO.read_bytes(), rng.bytes(100_000)
    carrier = service.post("/embed", files={"cover": photo, "message": message}).content
    assert (
        service.post("/extract", files={"carrier": carrier}).content
        == message
        == stegokit.extract(carrier, key)
    )
    assert service.post("/extract", files={"carrier": photo}).status_code == 404
    assert service.post("/extract", files={"carrier": message}).status_code == 422
    refusal = service.post("/embed", files={"cover": photo, "message": rng.bytes(10**6)})
    assert refusal.status_code == 413
    assert "holds" in refusal.json()["detail"]


@pytest.mark.slow
def test_the_ray_job_embeds_in_each_photo_and_names_the_rest(tmp_path, key, photo_folder):
    key.save(tmp_path / "my.key")
    (tmp_path / "secret").write_bytes(b"for all")
    shutil.copytree(photo_folder, tmp_path / "photos")
    (tmp_path / "photos/broken.png").write_text("no")
    command = [sys.executable, EXAMPLES / "ray_job.py", "my.key", "secret", "photos", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, timeout=300)
    assert "broken.png: The picture is not an image" in done.stdout, done.stderr
    assert done.returncode == 2
    assert [stegokit.extract(path, key) for path in (tmp_path / "out").iterdir()] == [b"for all"] * 8
