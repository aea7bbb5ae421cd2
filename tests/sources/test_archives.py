import bz2
import gzip
import io
import lzma
import stat
import zipfile

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from crdtrack.model.errors import BadInput
from crdtrack.sources import limits
from crdtrack.sources.targets import read_target
from tests.sources.samples import contents, hardlink, symlink, tar


def zipped(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in entries.items():
            member = zipfile.ZipInfo(path)
            if not isinstance(content, bytes):
                member.external_attr, content = stat.S_IFLNK << 16, content.target
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


PACKERS = {
    "a.tar": tar,
    "a.tgz": lambda entries: gzip.compress(tar(entries), mtime=0),
    "a.tar.bz2": lambda entries: bz2.compress(tar(entries)),
    "a.tar.xz": lambda entries: lzma.compress(tar(entries), preset=0),
    "a.tar.zst": lambda entries: zstandard.compress(tar(entries)),
    "a.ZIP": zipped,
}


def pack(folder, name, entries):
    (folder / name).write_bytes(PACKERS[name](entries))
    return str(folder / name)


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_is_read_as_a_folder_would_be(tmp_path, name):
    ignored = dict.fromkeys([".git/x.yaml", "d/._a.yaml", "README"], b"")
    archive = pack(tmp_path, name, {"z.json": b"z", "./d/a.yaml": b"a", **ignored})
    found = list(contents(read_target(archive)).items())
    assert found == [(f"{archive}/d/a.yaml", b"a"), (f"{archive}/z.json", b"z")]


@pytest.mark.parametrize("name", ["a.tar", "a.ZIP"])
def test_nothing_in_an_archive_leads_to_the_disk(tmp_path, name):
    outside = tmp_path / "outside.yaml"
    outside.write_bytes(b"private")
    archive = pack(tmp_path, name, {"../up.yaml": b"up", "link.yaml": symlink(str(outside))})
    assert [(file.data, file.problem) for file in read_target(archive).files] == [
        (b"", "it is a link to no manifest in the archive"),
        (b"up", None),
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, "outside.yaml"]


def test_links_within_an_archive_are_followed(tmp_path):
    entries = {"a.yaml": b"a", "d/b.yaml": symlink("../a.yaml"), "d/c.yaml": hardlink("a.yaml")}
    assert list(contents(read_target(pack(tmp_path, "a.tar", entries))).values()) == [b"a"] * 3


@pytest.mark.parametrize("name", ["a.tgz", "a.ZIP"])
def test_a_member_over_the_limit_is_a_problem_of_its_own(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    archive = pack(tmp_path, name, {"a.yaml": b"x" * 11, "b.yaml": b"b"})
    problems = [file.problem for file in read_target(archive).files]
    assert problems == ["it is larger than the limit of 10 bytes", None]


@pytest.mark.parametrize("length", [512, 1024, 1100, 1536])
def test_a_cut_tar_does_not_pass_for_a_shorter_one(tmp_path, length):
    (tmp_path / "a.tar").write_bytes(tar({"a.yaml": b"a", "b.yaml": b"b"})[:length])
    with pytest.raises(BadInput, match=r"a\.tar: it is damaged"):
        read_target(str(tmp_path / "a.tar"))


@given(name=st.sampled_from(list(PACKERS)), at=st.integers(0, 2000), byte=st.integers(0, 255))
def test_damage_to_an_archive_is_bad_input_and_never_a_crash(tmp_path_factory, name, at, byte):
    data = bytearray(PACKERS[name]({"a.yaml": b"a", "b.yaml": b"b"}))
    data[at % len(data)] = byte
    path = tmp_path_factory.mktemp("damaged") / name
    path.write_bytes(data)
    try:
        outcome = [file.path for file in read_target(str(path)).files]
    except BadInput as error:
        outcome = [str(error)]
    assert all(name in text for text in outcome)
