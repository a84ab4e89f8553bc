"""Pictures, at a size and in a format that every model with vision takes."""

import base64
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from .. import limits
from ..document import Document, Picture, Unreadable, some
from .formats import opening


def read(path: Path) -> Document:
    try:
        with opening("an image"):
            return Document(pictures=[picture("image", Image.open(path))], unread=["image"])
    except Image.DecompressionBombError as error:
        raise Unreadable(str(error)) from None


def picture(locator: str, image: Image.Image) -> Picture:
    image.thumbnail((limits.PICTURE_PIXELS, limits.PICTURE_PIXELS))
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    # A chart with no background would otherwise be black on black.
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    saved = BytesIO()
    flat.save(saved, "JPEG", quality=85)
    return Picture(locator, "image/jpeg", base64.b64encode(saved.getvalue()).decode())


def embedded(images: Iterable[tuple[str, bytes]]) -> tuple[list[Picture], list[str]]:
    """The pictures in a document, each once, and a note on those that are in a format with no reader."""
    first_places: dict[bytes, str] = {}
    for locator, content in images:
        first_places.setdefault(content, locator)
    pictures, failed = [], []
    for content, locator in first_places.items():
        try:
            pictures.append(picture(locator, Image.open(BytesIO(content))))
        except (OSError, Image.DecompressionBombError):
            failed.append(locator)
    return pictures, [f"Pictures that could not be read: {some(failed)}."] if failed else []
