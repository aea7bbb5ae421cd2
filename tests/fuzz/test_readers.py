"""What fuzzing has found, and that its seeds still get past each reader's door."""

import pytest

from tests.fuzz.readers import READERS, read_whiteboard


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_every_seed_is_read(reader):
    assert all(map(reader.read, reader.seeds))


def test_a_check_in_a_whiteboard_token_does_not_end_in_a_full_stop():
    assert read_whiteboard(b"crdtrack:widgets.example.com/explain./") == []
