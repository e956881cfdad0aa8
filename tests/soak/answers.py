"""Reads an answer in any format, and holds it against a case's outputs."""

import gzip
import io
from typing import Any

import numpy as np
import requests
import tifffile
from cases import Case, Outputs
from PIL import Image


class Wrong(Exception):
    """The server did what it must not."""


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise Wrong(complaint)


def expect(response: requests.Response, status: int, code: str = "") -> requests.Response:
    """Gives the response if it has this status and, for a refusal, this code."""
    is_refusal = response.headers.get("Content-Type") == "application/problem+json"
    found = response.json() if is_refusal else {"code": "", "detail": ""}
    require(
        (response.status_code, found["code"]) == (status, code),
        f"{response.request.method} {response.request.path_url} gave {response.status_code} {found['code']}, "
        f"not {status} {code}: {found['detail']}",
    )
    return response


def agree(found: Any, expected: np.ndarray, rtol: float) -> bool:
    """A table may come as anything that gives a column by its name."""
    if expected.dtype.names:
        return all(agree(found[column], expected[column], rtol) for column in expected.dtype.names)
    found = np.asarray(found)
    if found.dtype == object:  # JSON's null
        found, expected = found.astype(float), np.where(np.isfinite(expected), expected, np.nan)
    if found.shape != expected.shape:
        return False
    if np.array_equal(found, expected):
        return True
    return expected.dtype.kind == "f" and np.allclose(found, expected, rtol, rtol / 1000, equal_nan=True)


def require_same(found: dict[str, Any], expected: Outputs, what: str, rtol: float = 1e-6) -> None:
    for name in found:
        require(agree(found[name], expected[name], rtol), f"{what}: {name} is wrong")


def read_npz(body: bytes) -> Outputs:
    return dict(np.load(io.BytesIO(body)))


def first_output(case: Case, table: bool) -> str | None:
    return next((name for name, item in case.outputs.items() if item.ndim and bool(item.dtype.names) == table), None)


def formats_of(case: Case) -> list[str]:
    """Those that suit it; but text for millions of numbers would keep the client busy, and not the server."""
    formats = ["npy", "npz", *case.pictures]
    array, table = first_output(case, table=False), first_output(case, table=True)
    formats += ["json"] * (not case.large or not array) + ["csv"] * (not case.large or bool(table))
    if array and case.takes_images and case.op != "texture":
        values = case.outputs[array]
        formats += ["tiff", "nifti", "nrrd"] + ["png"] * (values.ndim == 2 and values.dtype.kind == "u")
    return formats


def read_array(body: bytes, format: str, like: np.ndarray) -> np.ndarray:
    if format == "csv":
        return np.loadtxt(io.BytesIO(body), delimiter=",")
    if format == "tiff":
        return tifffile.imread(io.BytesIO(body))
    if format == "png":
        return np.asarray(Image.open(io.BytesIO(body)))
    return np.frombuffer(gzip.decompress(body)[352:] if format == "nifti" else body.split(b"\n\n", 1)[1], like.dtype)


def read_outputs(response: requests.Response, format: str, case: Case) -> dict[str, Any]:
    body = response.content
    if format == "npz":
        return read_npz(body)
    if format == "json":
        result = response.json()["result"]
        return {name: item.get("data", item) if isinstance(item, dict) else item for name, item in result.items()}
    if format == "npy":
        return {next(iter(case.outputs)): np.load(io.BytesIO(body))}
    if format == "csv" and (table := first_output(case, table=True)):
        columns = body[: body.index(b"\n")].decode().split(",")
        return {
            table: dict(zip(columns, np.loadtxt(io.BytesIO(body), delimiter=",", skiprows=1, ndmin=2).T, strict=True))
        }
    array = str(first_output(case, table=False))
    return {array: read_array(body, format, case.outputs[array]).reshape(case.outputs[array].shape)}


def check(response: requests.Response, format: str, case: Case) -> None:
    what = f"{case.op} as {format}"
    expect(response, 200)
    if format in case.pictures:
        require(response.content == case.drawn[format], f"{what} is wrong")
        return
    found = read_outputs(response, format, case)
    require(format not in ("json", "npz") or list(found) == list(case.outputs), f"{what} has outputs {list(found)}")
    require_same(found, case.outputs, what)
