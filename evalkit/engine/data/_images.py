"""An item's images: where they stand, how a model is sent them, and what a run keeps in their place.

An image's *address* is a file's path, a data URL that holds its bytes, or a web URL, which only the provider fetches.
"""

import base64
import contextlib
import functools
import hashlib
import io
import json
import math
import os
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ...errors import EvalkitError, shorten
from ..utils.json_data import first_of
from ..utils.validate import require_at_most
from ._as_check import Item, digest
from ._item import CORE_KEYS

Part = dict[str, Any]
MAX_IMAGE_BYTES = 20_000_000
PLACEHOLDER = {"type": "image"}
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_IMAGE_FILE = re.compile(r"""(?i)\.(png|jpe?g|gif|webp)(['"]\)?])?$""")  # a path, or the last in a list
_ON_THE_WEB = ("https://", "http://", "gs://")


def images_of(item: Mapping[str, Any]) -> list[str]:
    """List the addresses of the images in the item's chat, and then of those in its `image`."""
    return _in_chat(item.get("question")) + _in_field(item.get("image"))


def require_no_unsent_images(item: Item, used: Collection[str]) -> None:
    """Refuse an item with image files under another name than `image`, since a model would answer it blind."""
    for key in item.keys() - {*CORE_KEYS, "relevant", *used}:
        if (
            isinstance(item[key], str | list | os.PathLike)
            and _IMAGE_FILE.search(str(item[key]))
            and not images_of(item)
        ):
            raise EvalkitError(
                f"Item {item['id']!r} has an image file in {key!r}, but a model is sent only those in 'image'. Rename "
                f"the field, as load_set does with columns={ {key: 'image'} }, or remove it if it is not to be seen."
            )


def _in_field(value: Any) -> list[str]:
    if isinstance(value, str) and value.startswith('["'):  # a list, as a run's cell holds it
        with contextlib.suppress(ValueError):
            value = json.loads(value)
    entries = value if isinstance(value, list | tuple) else [] if value is None else [value]
    if not all(isinstance(entry, str | os.PathLike) for entry in entries):
        raise EvalkitError(
            f"'image' holds a path or a list of paths, not {shorten(repr(value), 60)}. Save the image as a file, or "
            "rename the field if it is something else."
        )
    return [os.fspath(entry) for entry in entries if entry]


def _in_chat(chat: Any) -> list[str]:
    found: list[str] = []

    def note(part: Part, address: str) -> Part:
        found.append(address)
        return part

    _replace_parts(chat, note)
    return found


def _replace_parts(value: Any, replace: Callable[[Part, str], Part]) -> Any:
    """Copy a chat with each image part replaced, also inside a tool's result."""
    if isinstance(value, list):
        return [_replace_parts(entry, replace) for entry in value]
    if not isinstance(value, dict):
        return value
    if address := _address_in(value):
        return replace(value, address)
    return value | {"content": _replace_parts(value["content"], replace)} if "content" in value else value


def _address_in(part: Part) -> str | None:
    """Read an image part as OpenAI, Anthropic, Gemini, LangChain or Hugging Face writes it."""
    if part.get("type") in ("image", "image_url", "input_image"):
        inner = first_of(part, ("image_url", "source", "image")) or part
    else:  # Gemini's parts have no type
        inner = None if "type" in part else first_of(part, ("inline_data", "inlineData", "file_data", "fileData"))
    if not isinstance(inner, dict):
        return os.fspath(inner) if isinstance(inner, str | os.PathLike) else None
    kind = str(first_of(inner, ("media_type", "mime_type", "mimeType")) or "image/png")
    if not kind.startswith("image/"):
        return None
    if data := first_of(inner, ("data", "base64")):
        return f"data:{kind};base64,{base64.b64encode(data).decode() if isinstance(data, bytes) else data}"
    return str(first_of(inner, ("url", "path", "file_uri", "fileUri")) or "") or None


def without_images(question: Any) -> Any:
    """Leave a mark where each image stood in a chat."""
    return _replace_parts(question, lambda part, address: PLACEHOLDER)


def with_images(messages: list[Part], item: Item) -> list[Part]:
    """Write the item's images into messages as OpenAI's parts. Those that are not there yet join the user's last turn."""
    present = _in_chat(messages)
    lacking = [{"type": "image_url", "image_url": address} for address in images_of(item) if address not in present]
    if lacking:
        last = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=-1)
        said = messages[last]["content"]
        parts = said if isinstance(said, list) else [{"type": "text", "text": said}] if said else []
        messages = list(messages)
        messages[last] = messages[last] | {"content": [*lacking, *(part for part in parts if part != PLACEHOLDER)]}
    return list(_replace_parts(messages, lambda part, address: _openai_part(part, as_url(address))))


def _openai_part(part: Part, url: str) -> Part:
    inner = part["image_url"] if isinstance(part.get("image_url"), dict) else part
    return {"type": "image_url", "image_url": {"url": url} | {key: inner[key] for key in inner.keys() & {"detail"}}}


def as_url(address: str) -> str:
    if address.startswith(_ON_THE_WEB):
        return address
    data, kind = _read(address)
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _read(address: str) -> tuple[bytes, str]:
    """Return an image's bytes and its kind, such as "png", as read from the bytes and not the suffix."""
    from PIL import Image

    is_inline = address.startswith("data:")
    name = "An image in the chat" if is_inline else address
    try:
        data = _inline_bytes(address) if is_inline else _file_bytes(address)
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            kind = str(image.format).lower().replace("mpo", "jpeg")  # a phone's JPEG may hold several pictures
    except (OSError, ValueError, Image.DecompressionBombError):
        raise EvalkitError(f"{shorten(name)} is not a PNG, JPEG, GIF or WebP image of a usual size.") from None
    require_at_most(len(data), MAX_IMAGE_BYTES, f"bytes in the image {name}")
    return data, kind


def patches_of(data_url: str) -> int:
    """Count the squares of 32 pixels that cover an image. OpenAI's models bill a token for each."""
    from PIL import Image

    with Image.open(io.BytesIO(_inline_bytes(data_url))) as image:
        return math.ceil(image.width / 32) * math.ceil(image.height / 32)


def _inline_bytes(address: str) -> bytes:
    """Decode either alphabet of Base64, padded or not. Gemini's SDK writes the URL-safe one."""
    return base64.b64decode(address.partition(",")[2].replace("-", "+").replace("_", "/") + "==")


def _file_bytes(path: str) -> bytes:
    """Read a file, but no further than is needed to see that it is too large."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise EvalkitError(f"Cannot read {path}: {error.strerror}.") from None


def _hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def as_stored(item: Item, make_folder: Callable[[], Path]) -> Item:
    """Check an item's images, and return it as a run keeps it: with their paths in `image`, and their `image_hash`.

    An image that came as bytes gets a file in the folder, so that it has a path too.
    """
    paths, hashes = [], []
    try:
        for address in images_of(item):
            if address.startswith(_ON_THE_WEB):
                hashes.append(digest(address, 8))
            else:
                data, kind = _read(address)
                hashes.append(_hash_of(data))
                if address.startswith("data:"):
                    address = f"{hashes[-1]}.{kind}"
                    with contextlib.suppress(OSError):  # the file is only for looking at
                        (file := make_folder() / address).write_bytes(data)
                        address = _from_here(file)
            paths.append(address)
    except EvalkitError as error:
        advice = "A path starts from the set's file, or else from the working folder."
        raise EvalkitError(f"Item {item['id']!r}: its image cannot be used. {error} {advice}") from None
    if not paths:
        return item
    kept = {"image": paths[0] if len(paths) == 1 else paths, "image_hash": " ".join(hashes)}
    return item | {"question": without_images(item["question"])} | kept


def may_have_images(item: Item) -> bool:
    return "image" in item or type(item["question"]) is list


def paths_from_file(items: list[Item], file: str | Path) -> list[Item]:
    """Turn the paths in a set that was read from this file into ones that work from the working folder."""
    folder = Path(file).expanduser().parent
    return _with_paths(items, lambda path: _from_here(folder / os.path.expanduser(path)))


def paths_for_file(items: list[Item], file: str | Path) -> list[Item]:
    """Make the paths in a set relative to the file that it is saved in."""

    def relative(path: str) -> str:
        with contextlib.suppress(ValueError):  # on Windows, another drive
            path = os.path.relpath(os.path.expanduser(path), Path(file).expanduser().parent)
        return Path(path).as_posix()

    return _with_paths(items, relative)


def _from_here(path: Path) -> str:
    """Return a path that is relative if it lies below the working folder, to keep home folders out of runs."""
    path = Path(os.path.abspath(path))
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _with_paths(items: list[Item], change: Callable[[str], str]) -> list[Item]:
    def moved(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(moved, value))
        is_path = isinstance(value, str | os.PathLike) and not os.fspath(value).startswith(("data:", *_ON_THE_WEB))
        return change(os.fspath(value)) if is_path and value else value

    def moved_part(part: Part, address: str) -> Part:
        return part if moved(address) == address else _openai_part(part, moved(address))

    def moved_item(item: Item) -> Item:
        item = item | {"question": _replace_parts(item["question"], moved_part)}
        return item | {"image": moved(item["image"])} if "image" in item else item

    return [moved_item(item) if may_have_images(item) else item for item in items]


@functools.lru_cache(maxsize=256)
def thumbnail(path: str, image_hash: str, pixels: tuple[int, int] = (320, 240)) -> str:
    """Return a small copy of an image as a data URL, if the file is still the one that the run saw."""
    from PIL import Image, ImageOps

    if path.startswith(_ON_THE_WEB) or not os.path.isfile(os.path.expanduser(path)):
        raise EvalkitError("not on this machine")
    if _hash_of(data := _read(path)[0]) != image_hash:
        raise EvalkitError("changed since the run")
    try:
        with Image.open(io.BytesIO(data)) as image:
            image.thumbnail(pixels)
            ImageOps.exif_transpose(image).convert("RGBA").save(small := io.BytesIO(), "WEBP")
    except (OSError, ValueError):
        raise EvalkitError("cannot be drawn") from None
    return f"data:image/webp;base64,{base64.b64encode(small.getvalue()).decode()}"
