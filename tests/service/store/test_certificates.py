import hashlib
import json

from surefoot_service.store import certificates


def test_a_certificate_is_kept_once_under_the_hash_of_its_bytes(database):
    document = {"claim": {"delta": 0.1 + 0.2, "point": {"größe": 1}}}
    first, second, other = certificates.add(database, [document, document, {"claim": {}}])
    text = certificates.read(database, first)
    assert first == second == hashlib.sha256(text).hexdigest()
    assert json.loads(text) == document
    assert certificates.delete(database, first)
    assert certificates.read(database, first) is None
    assert certificates.read(database, other) == b'{"claim":{}}'
