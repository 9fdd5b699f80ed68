"""Users' pictures, brought to the size and channels that a model takes."""

import base64
import io
import os
import warnings
from dataclasses import dataclass
from functools import partial
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from surefoot.errors import InputError
from surefoot.graph.layers import Floats

Source: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray
"""A file, its bytes, a PIL image, or an array [height, width(, channels)] of integers to 255 or floats to 1."""

FORMATS = ("PNG", "JPEG", "PPM")
MAX_PIXELS = 64_000_000
LUMA = np.array([0.299, 0.587, 0.114])

_refusal = partial(InputError, field="image")


@dataclass(frozen=True, eq=False)
class Picture:
    """`pixels` is [height, width, channels] within [0, 1]. `steps` say in words what was done to the source."""

    pixels: Floats
    source_size: tuple[int, int]
    steps: tuple[str, ...]


def read_picture(source: Source, height: int, width: int, channels: int) -> Picture:
    """The picture upright, opaque, in 1 or 3 channels, and stretched to the size given."""
    if isinstance(source, np.ndarray):
        _check_array(source)
        if source.dtype.kind == "f":
            return _from_floats(np.atleast_3d(source).astype(np.float64), height, width, channels)
        source = Image.fromarray(np.uint8(source[..., 0] if source.shape[2:] == (1,) else source))
    image, steps = _plain(source if isinstance(source, Image.Image) else _decoded(source))
    size, mode = image.size, "L" if channels == 1 else "RGB"
    steps += _fitting_steps(size, len(image.getbands()), (width, height), channels)
    image = image.convert(mode).resize((width, height), Image.Resampling.BILINEAR)
    return Picture(np.atleast_3d(np.asarray(image)) / 255, size, tuple(steps))


def rounded(pixels: Floats) -> NDArray[np.uint8]:
    """The pixels as an 8-bit file holds them."""
    return np.rint(pixels * 255).astype(np.uint8)


def to_data_url(pixels: Floats) -> str:
    """An 8-bit PNG, in the form that JSON can carry and a browser can show."""
    levels, buffer = rounded(pixels), io.BytesIO()
    Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels).save(buffer, "PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def from_base64(text: str) -> bytes:
    """The file that a data URL, or bare base64, holds."""
    data = "".join((text.partition(",")[2] if text.startswith("data:") else text).split())
    try:
        return base64.b64decode(data + "=" * (-len(data) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise _refusal("The picture must be a file in base64, or a data URL.") from None


def _decoded(source: str | os.PathLike[str] | bytes | IO[bytes]) -> Image.Image:
    name, opened = "The picture", io.BytesIO(source) if isinstance(source, bytes) else source
    if isinstance(opened, str | os.PathLike):
        name = opened = os.fspath(opened)
    elif not hasattr(opened, "read"):
        raise _refusal(f"A picture is a path, bytes, a PIL image or a NumPy array, not a {type(source).__name__}.")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(opened, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
    except Image.DecompressionBombError:
        raise _refusal(f"{name} has over {MAX_PIXELS // 10**6} million pixels. Crop it or scale it down.") from None
    except UnidentifiedImageError:
        raise _refusal(f"{name} is not a PNG, JPEG or PPM file. Save it in one of those formats.") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        if isinstance(error, OSError) and error.strerror:
            raise _refusal(f"Cannot read {name}: {error.strerror}.") from None
        raise _refusal(f"{name} is damaged or cut short ({error}). Save it again.") from None
    return image


def _plain(image: Image.Image) -> tuple[Image.Image, list[str]]:
    """The image as a viewer shows it, in 8-bit grey or RGB, and the steps that took."""
    steps = []
    if 0 in image.size:
        raise _refusal("The picture has no pixels.")
    if image.mode == "F":
        raise _refusal("The picture holds floating-point pixels. Save it with 8 or 16 bits a channel.")
    if (upright := _upright(image)) is not image:
        image = upright
        steps.append("turned upright by its EXIF orientation")
    if image.mode.startswith("I"):
        image = Image.fromarray(np.rint(np.clip(np.asarray(image) / np.float32(257), 0, 255)).astype(np.uint8))
        steps.append("reduced from 16 to 8 bits")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getchannel("A").getextrema() != (255, 255):
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
            steps.append("laid on white where it is transparent")
    return image.convert(mode), steps


def _upright(image: Image.Image) -> Image.Image:
    """The same object if there is nothing to turn. Like viewers, this ignores EXIF data that cannot be read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            turned = image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
            return ImageOps.exif_transpose(image) if turned else image
    except Exception:  # as above
        return image


def _fitting_steps(size: tuple[int, int], channels: int, new_size: tuple[int, int], new_channels: int) -> list[str]:
    steps = []
    if channels != new_channels:
        steps.append("made grey (ITU-R 601 luma)" if new_channels == 1 else "copied from grey into three channels")
    if size != new_size:
        stretched = ", not keeping its proportions" if size[0] * new_size[1] != size[1] * new_size[0] else ""
        steps.append(f"resized from {size[0]} × {size[1]} to {new_size[0]} × {new_size[1]} (bilinear{stretched})")
    return steps


def _check_array(array: NDArray) -> None:
    floats = array.dtype.kind == "f"
    if array.ndim not in (2, 3) or not array.size or array.shape[2:] not in ((), (1,), (3,), (3 if floats else 4,)):
        raise _refusal(f"A picture's shape is [height, width] or [height, width, 1 or 3], not {list(array.shape)}.")
    if array.dtype.kind not in "fiu" or not (array.min() >= 0 and array.max() <= (1 if floats else 255)):
        raise _refusal("A picture's values are floats from 0 to 1, or integers from 0 to 255.")


def _from_floats(pixels: Floats, height: int, width: int, channels: int) -> Picture:
    """Floats are never rounded to 8 bits, so the proof is about the very array if it has the model's size."""
    size = (pixels.shape[1], pixels.shape[0])
    steps = _fitting_steps(size, pixels.shape[2], (width, height), channels)
    if pixels.shape[2] != channels:
        pixels = (pixels @ LUMA)[..., None] if channels == 1 else pixels.repeat(3, axis=2)
    if size != (width, height):
        planes = [Image.fromarray(plane) for plane in pixels.astype(np.float32).transpose(2, 0, 1)]
        pixels = np.dstack([np.asarray(plane.resize((width, height), Image.Resampling.BILINEAR)) for plane in planes])
    return Picture(np.clip(pixels, 0, 1).astype(np.float64), size, tuple(steps))
