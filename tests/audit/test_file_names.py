from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.records.file_names import Stems


def taken(*names):
    stems = Stems()
    return [stems.take(name) for name in names]


def test_repeats_are_numbered_and_never_collide():
    assert taken(7, "7", "7-2", 7, "ann", "Ann") == ["7", "7-2", "7-2-2", "7-3", "ann", "Ann-2"]
    assert taken("a-2", "a", "a") == ["a-2", "a", "a-3"]


def test_awkward_names():
    assert taken("..", "/etc/x", "", "CON", "-rf", "Zoë") == ["_.", "_etc_x", "_", "_CON", "_rf", "Zoë"]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.text("aA-2/\\.\0\ud800字", max_size=4) | st.just("字" * 200)))
def test_every_stem_is_its_own_short_plain_name(names):
    stems = taken(*names)
    assert len({stem.casefold() for stem in stems}) == len(names)
    assert all(0 < len(stem.encode()) < 200 and stem[0] != "." and not set(stem) & set("/\\\0") for stem in stems)
