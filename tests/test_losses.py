import pytest

from provevi import losses


@pytest.mark.parametrize(
    ("what", "kept"),
    [
        ("a/b\nc\0d was lost", "a b c d was lost"),
        ("\udcff was lost", "? was lost"),
        ("x" + "記" * 200, "x" + "記" * 49),
    ],
)
def test_a_loss_is_noted_whatever_names_it_quotes(tmp_path, what, kept):
    losses.note(tmp_path, what)
    assert [loss.what for loss in losses.noted(tmp_path)] == [kept]
