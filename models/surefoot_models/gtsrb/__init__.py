"""The bundled traffic-sign classifier, and signs drawn for trying it."""

from pathlib import Path

SIGNS = Path(__file__).with_name("signs")


def signs() -> dict[str, Path]:
    """The PNG file of each bundled sign, by name."""
    return {path.stem: path for path in sorted(SIGNS.glob("*.png"))}
