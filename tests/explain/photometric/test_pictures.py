import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from surefoot.errors import InputError
from surefoot.explain.photometric.pictures import from_base64, read_picture, to_data_url
from tests.pictures import file_of

LEVELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    "source",
    [
        LEVELS,
        LEVELS.astype(int),
        LEVELS / 255,
        Image.fromarray(LEVELS),
        file_of(LEVELS),
        file_of(LEVELS, "PPM"),
        b"P3\n# plain\n6 4\n255\n" + " ".join(map(str, LEVELS.ravel())).encode() + b"\n",
        b"P6 6 4 65535\n" + (LEVELS.astype(int) * 257).astype(">u2").tobytes(),
        file_of(Image.fromarray(LEVELS).convert("RGBA")),
        file_of(Image.fromarray(LEVELS).quantize(24)),
    ],
    ids=range(10),
)
def test_a_picture_that_fits_is_taken_as_it_is(source):
    picture = read_picture(source, 4, 6, 3)
    assert np.array_equal(picture.pixels, LEVELS / 255)
    assert picture.steps == ()


def test_files_and_streams(tmp_path):
    (tmp_path / "named wrongly.jpg").write_bytes(file_of(LEVELS))
    for source in (tmp_path / "named wrongly.jpg", str(tmp_path / "named wrongly.jpg"), io.BytesIO(file_of(LEVELS))):
        assert np.array_equal(read_picture(source, 4, 6, 3).pixels, LEVELS / 255)


@pytest.mark.parametrize("source", [np.full((40, 30, 3), 51, dtype=np.uint8), np.full((40, 30, 3), 0.2)])
def test_resizing_is_reported(source):
    picture = read_picture(source, 4, 6, 3)
    assert picture.pixels == pytest.approx(np.full((4, 6, 3), 0.2))
    assert picture.source_size == (30, 40)
    assert picture.steps == ("resized from 30 × 40 to 6 × 4 (bilinear, not keeping its proportions)",)


def test_exif_rotation():
    sideways = np.zeros((16, 32, 3), dtype=np.uint8)
    sideways[:, :16] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture = read_picture(file_of(sideways, "JPEG", exif=exif), 32, 16, 3)
    assert picture.pixels[:16].min() > 0.95 > 0.05 > picture.pixels[16:].max()
    assert picture.steps == ("turned upright by its EXIF orientation",)


@pytest.mark.parametrize(
    ("source", "level"),
    [
        (file_of(Image.new("RGBA", (2, 2), (0, 0, 0, 51))), 204),
        (file_of(Image.new("LA", (2, 2), (9, 0))), 255),
        (file_of(Image.new("P", (2, 2), 0), transparency=0), 255),
        (file_of(np.full((2, 2), 257 * 77, dtype=np.uint16)), 77),
        (b"P5 2 2 1023\n" + np.full(4, 1023, dtype=">u2").tobytes(), 255),
        (file_of(Image.new("1", (2, 2), 1)), 255),
        (file_of(Image.new("CMYK", (2, 2), (0, 0, 0, 255)), "JPEG"), 0),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("channels", [1, 3])
def test_other_modes(source, level, channels):
    assert np.array_equal(read_picture(source, 2, 2, channels).pixels, np.full((2, 2, channels), level / 255))


@pytest.mark.parametrize("source", [LEVELS, LEVELS / 255])
def test_colour_for_a_grey_model(source):
    picture = read_picture(source, 4, 6, 1)
    assert picture.pixels[..., 0] == pytest.approx(LEVELS @ [0.299, 0.587, 0.114] / 255, abs=0.002)
    assert "made grey" in picture.steps[0]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (b"", "not a PNG"),
        (file_of(LEVELS, "GIF"), "not a PNG"),
        (file_of(LEVELS)[:-40], "damaged"),
        (b"P6 9000 9000 255\n", "million pixels"),
        (b"P6 90000 90000 255\n", "million pixels"),
        ("missing.png", "Cannot read missing.png"),
        (LEVELS.transpose(2, 0, 1), "shape"),
        (LEVELS * 1.0, "from 0 to 1"),
        (np.full((2, 2), np.nan), "from 0 to 1"),
        ([[0.5]], "not a list"),
    ],
    ids=range(10),
)
def test_refusals(source, words):
    with pytest.raises(InputError, match=words) as caught:
        read_picture(source, 4, 6, 3)
    assert caught.value.field == "image"


def test_base64_with_and_without_its_prefix():
    url = to_data_url(LEVELS / 255)
    for text in (url, url.partition(",")[2].rstrip("=") + "\n"):
        assert np.array_equal(Image.open(io.BytesIO(from_base64(text))), LEVELS)
    with pytest.raises(InputError, match="base64"):
        from_base64("stop sign.png")
