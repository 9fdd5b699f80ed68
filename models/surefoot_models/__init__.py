"""Bundled models, and the code that trains them."""

from os import PathLike
from pathlib import Path

from surefoot.errors import InputError, suggestion

__all__ = ["BUNDLED", "locate"]

_FILES = {
    "heloc": "heloc/model.onnx",
    "heloc-trees": "heloc/trees.onnx",
    "gtsrb": "gtsrb/model.onnx",
    "maze": "maze/model.onnx",
}
BUNDLED = tuple(_FILES)


def locate(name_or_path: str | PathLike[str]) -> tuple[Path, Path | None]:
    """The ONNX file that a name or a path stands for, and a bundled model's feature file.

    A bundled name always means the bundled model: write ./heloc for a file of that name.
    """
    if name_or_path in BUNDLED:
        path = Path(__file__).parent / _FILES[str(name_or_path)]
        return path, path.with_name("features.toml")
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
