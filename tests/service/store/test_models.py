import random

from surefoot_service.store import models
from surefoot_service.store.files import PART_BYTES
from surefoot_service.store.tables import model_files

DESCRIPTION = {"name": "net.onnx", "kind": "tabular", "sha256": "a" * 64, "classes": ["nul\0", "half \ud800"]}
FILES = {"graph/net.onnx": random.Random(0).randbytes(2 * PART_BYTES + 1), "graph/empty": b"", "features.toml": b"x"}


def write(folder, files):
    (folder / "graph").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def test_a_model_comes_back_as_it_was_first_stored(database, tmp_path):
    assert models.add(database, "id", DESCRIPTION, write(tmp_path / "first", FILES))
    assert not models.add(database, "id", DESCRIPTION | {"name": "other"}, write(tmp_path / "second", {"more": b"1"}))
    models.export(database, "id", out := tmp_path / "out")
    assert {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()} == FILES
    assert models.description(database, "id") == DESCRIPTION
    assert models.listing(database) == [{"id": "id", "name": "net.onnx", "kind": "tabular", "sha256": "a" * 64}]


def test_deleting_a_model_deletes_its_files(database, tmp_path):
    models.add(database, "id", DESCRIPTION, write(tmp_path / "in", FILES))
    assert models.delete(database, "id")
    assert not models.delete(database, "id")
    with database.connect() as connection:
        assert connection.execute(model_files.select()).all() == []


def test_every_file_bears_on_the_id():
    variants = [("a", None, {}), ("b", None, {}), ("a", "f", {}), ("a", "g", {}), ("a", None, {"w": "1"})]
    assert len({models.content_id(*variant) for variant in variants}) == len(variants)
