"""Bundled networks, and the code that trains them."""

from os import PathLike
from pathlib import Path

from surefoot.errors import InputError, suggestion

__all__ = ["BUNDLED", "locate"]

BUNDLED = ("heloc", "gtsrb", "maze")


def locate(name_or_path: str | PathLike[str]) -> tuple[Path, Path | None]:
    """The ONNX file that a name or a path stands for, and a bundled model's feature file.

    A bundled name always means the bundled model: write ./heloc for a file of that name.
    """
    if name_or_path in BUNDLED:
        folder = Path(__file__).parent / name_or_path
        return folder / "model.onnx", folder / "features.toml"
    path = Path(name_or_path)
    try:
        path.stat()
    except (OSError, ValueError) as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError | ValueError) else error.strerror
        raise InputError(
            f"Cannot open the model {str(name_or_path)!r}: {cause}. Give an ONNX file, or one of the bundled models: "
            f"{', '.join(BUNDLED)}.{suggestion(str(name_or_path), BUNDLED)}",
            "model",
        ) from None
    return path, None
