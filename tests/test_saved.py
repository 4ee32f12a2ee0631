import pytest

from provevi import saved

NAMES = dict[str, list]


def test_what_is_kept_is_private_and_comes_back(tmp_path):
    path = tmp_path / "names.json"
    assert saved.load(path, NAMES) is None
    saved.keep(path, {"é": [1]})
    assert saved.load(path, NAMES) == saved.recall(path, NAMES) == {"é": [1]}
    assert (list(tmp_path.iterdir()), path.stat().st_mode & 0o777) == ([path], 0o600)


@pytest.mark.parametrize(
    "data",
    [b"", b'{"a": [', b'{"a": "text"}', b'{"\xff": []}', b'{"a":' + b"[" * 100_000],
    ids=["empty", "cut", "mistyped", "not UTF-8", "nested"],
)
def test_every_kind_of_damage_is_one_error(tmp_path, data):
    (path := tmp_path / "names.json").write_bytes(data)
    with pytest.raises(saved.Damaged, match=r"names\.json is damaged\. Delete it\.$"):
        saved.load(path, NAMES, "Delete it.")
    assert saved.recall(path, NAMES) is None
