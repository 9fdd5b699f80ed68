import pytest

from surefoot.errors import InputError
from surefoot_service.store import models
from surefoot_service.store.database import open_database
from surefoot_service.work.catalog import Catalog


@pytest.mark.parametrize("before", ["export", "read_file"])
def test_a_model_that_is_deleted_while_it_is_fetched_is_unknown(tmp_path, monkeypatch, before):
    def deleted_first(*arguments):
        models.delete(database, id)
        return really(*arguments)

    database, id, really = open_database(tmp_path), "a" * 64, getattr(models, before)
    (tmp_path / "upload").mkdir()
    (tmp_path / "upload" / "net.onnx").write_bytes(b"graph")
    models.add(database, id, {"name": "net.onnx", "kind": "tabular", "sha256": id, "external": {}}, tmp_path / "upload")
    monkeypatch.setattr(models, before, deleted_first)
    with pytest.raises(InputError, match="There is no model"):
        Catalog(database, tmp_path).resolve(id)
    assert not (tmp_path / id).exists()
