"""An HTTP service that hides a message in an uploaded photograph, and reads it back.

    STEGOKIT_KEY_FILE=my.key uvicorn --app-dir examples service:app
    curl -F cover=@photo.jpg -F message=@secret.bin localhost:8000/embed -o out.png
    curl -F carrier=@out.png localhost:8000/extract -o found.bin

Whoever reaches it can read every carrier under its key. It listens on loopback: before it goes further, put
it behind a proxy that authenticates callers and limits uploads.
"""

import os

from fastapi import FastAPI, HTTPException, Request, Response, UploadFile
from fastapi.responses import JSONResponse

import stegokit

MAX_UPLOAD_BYTES = 64 * 2**20
STATUSES = {stegokit.NoMessageError: 404, stegokit.CapacityError: 413, stegokit.InputError: 422}

key = stegokit.Key.load(os.environ["STEGOKIT_KEY_FILE"])
# FastAPI runs these handlers on a pool of threads, which share one codec.
codec = stegokit.load("clpstnet", threads=1)
app = FastAPI(title="stegokit")


@app.post("/embed")
def embed(cover: UploadFile, message: UploadFile) -> Response:
    return Response(codec.embed(contents(message), key, contents(cover)).to_bytes(), media_type="image/png")


@app.post("/extract")
def extract(carrier: UploadFile) -> Response:
    return Response(codec.extract(contents(carrier), key), media_type="application/octet-stream")


@app.exception_handler(stegokit.NoMessageError)
@app.exception_handler(stegokit.CapacityError)
@app.exception_handler(stegokit.InputError)
def explain(request: Request, error: stegokit.StegoError) -> Response:
    return JSONResponse({"detail": str(error)}, STATUSES[type(error)])


def contents(upload: UploadFile) -> bytes:
    if (upload.size or 0) > MAX_UPLOAD_BYTES:
        raise HTTPException(413, f"An upload may have {MAX_UPLOAD_BYTES:,} bytes.")
    return upload.file.read()
