"""A policy that walks to the middle of a 20 × 20 maze and patrols it, with its map and a contrast."""

from pathlib import Path

MAP = Path(__file__).with_name("map.txt")
CONTRAST = Path(__file__).with_name("contrast.toml")
