"""Draw the bundled signs: python -m surefoot_models.gtsrb.draw.

Each is painted on a square of side 100, framed as GTSRB frames its photographs: about a tenth of border all round.
"""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from surefoot_models.gtsrb import signs

ZOOM = 8
SIDE = 128
RED, BLUE, YELLOW, WHITE, BLACK = "#c42828", "#2458b0", "#eeb422", "#ececec", "#1e1e1e"
SKY, HEDGE, POLE = "#8ea6b8", "#566c4e", "#7c7c7c"


class Canvas:
    """A pole before a hedge and the sky."""

    def __init__(self) -> None:
        self.picture = Image.new("RGB", (100 * ZOOM, 100 * ZOOM), SKY)
        self.pen = ImageDraw.Draw(self.picture)
        self.box(0, 62, 100, 100, HEDGE)
        self.box(47, 50, 53, 100, POLE)

    def shape(self, corners: Sequence[tuple[float, float]], colour: str) -> None:
        self.pen.polygon([(x * ZOOM, y * ZOOM) for x, y in corners], fill=colour)

    def box(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        self.shape([(left, top), (right, top), (right, bottom), (left, bottom)], colour)

    def polygon(self, sides: int, radius: float, degrees: float, colour: str, middle: float = 50) -> None:
        angles = [math.radians(degrees + 360 * corner / sides) for corner in range(sides)]
        self.shape([(50 + radius * math.cos(angle), middle + radius * math.sin(angle)) for angle in angles], colour)

    def disc(self, radius: float, colour: str, middle: float = 50) -> None:
        self.polygon(120, radius, 0, colour, middle)

    def text(self, words: str, size: float, colour: str) -> None:
        font = ImageFont.load_default(size * ZOOM)
        self.pen.text((50 * ZOOM, 50 * ZOOM), words, colour, font, "mm", stroke_width=ZOOM * 3 // 4)

    def arrow(self, degrees: float) -> None:
        outline = [(-29, -5), (8, -5), (8, -16), (31, 0), (8, 16), (8, 5), (-29, 5)]
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        self.shape([(50 + x * cos - y * sin, 50 + x * sin + y * cos) for x, y in outline], WHITE)


def painted(name: str) -> Image.Image:
    canvas = Canvas()
    match name:
        case "stop":
            canvas.polygon(8, 43, 22.5, WHITE)
            canvas.polygon(8, 40, 22.5, RED)
            canvas.text("STOP", 27, WHITE)
        case "yield":
            canvas.polygon(3, 50, 90, RED, middle=39)
            canvas.polygon(3, 31, 90, WHITE, middle=39)
        case "no-entry":
            canvas.disc(39, RED)
            canvas.box(18, 43, 82, 57, WHITE)
        case "priority-road":
            canvas.polygon(4, 43, 0, WHITE)
            canvas.polygon(4, 26, 0, YELLOW)
        case "keep-right":
            canvas.disc(39, BLUE)
            canvas.arrow(45)
        case "general-caution":
            canvas.polygon(3, 50, -90, RED, middle=61)
            canvas.polygon(3, 33, -90, WHITE, middle=61)
            canvas.shape([(46, 42), (54, 42), (52.5, 64), (47.5, 64)], BLACK)
            canvas.disc(3.5, BLACK, middle=70)
        case "speed-limit-30":
            canvas.disc(39, RED)
            canvas.disc(30, WHITE)
            canvas.text("30", 40, BLACK)
        case "speed-limit-30-at-night":
            return ImageEnhance.Brightness(painted("speed-limit-30")).enhance(0.13)
    return canvas.picture.resize((SIDE, SIDE), Image.Resampling.BOX)


if __name__ == "__main__":
    for name, path in signs().items():
        painted(name).save(path, optimize=True)
