"""partlab replaces only what it wrote itself."""

import shutil

import pytest

from partlab import PartlabError
from partlab.files.atomic import write_text
from partlab.files.ownership import LEDGER, replacing


def write(paths, text="ours", overwrite=False):
    with replacing(paths, overwrite):
        for path in paths:
            write_text(path, text)


def test_its_own_files_are_replaced_also_in_a_copied_folder(tmp_path):
    write([tmp_path / "a/tables.tex"], "first")
    write([tmp_path / "a/tables.tex"], "second")
    write([shutil.copytree(tmp_path / "a", tmp_path / "b") / "tables.tex"], "third")
    assert [(tmp_path / name / "tables.tex").read_text() for name in "ab"] == ["second", "third"]


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_users_file_stops_every_write_until_overwrite_is_given(tmp_path, was_ours):
    paths = [tmp_path / "new.csv", tmp_path / "tables.tex"]
    if was_ours:
        write(paths[1:])
    paths[1].write_text("mine")
    with pytest.raises(PartlabError, match=r"tables\.tex would be replaced.*--overwrite"):
        write(paths)
    assert paths[1].read_text() == "mine" and not paths[0].exists()
    write(paths, overwrite=True)
    write(paths, "again")
    assert paths[1].read_text() == "again"


def test_a_failed_command_owns_what_it_wrote_and_nothing_else(tmp_path):
    paths = [tmp_path / "written", tmp_path / "untouched"]
    paths[1].write_text("mine")
    with pytest.raises(KeyboardInterrupt), replacing(paths, overwrite=True):
        write_text(paths[0], "ours")
        raise KeyboardInterrupt
    write(paths[:1])
    with pytest.raises(PartlabError, match="untouched"):
        write(paths[1:])


def test_a_cut_off_ledger_loses_only_its_last_file(tmp_path):
    write([tmp_path / "a", tmp_path / "b"])
    (tmp_path / LEDGER).write_bytes((tmp_path / LEDGER).read_bytes()[:-9])
    write([tmp_path / "a", tmp_path / "c"])
    write([tmp_path / "a", tmp_path / "c"])
    with pytest.raises(PartlabError, match="b would be replaced"):
        write([tmp_path / "b"])


def test_a_folder_or_file_in_the_way_is_named(tmp_path):
    write([tmp_path / "folder/file"])
    with pytest.raises(PartlabError, match="folder is a folder"):
        write([tmp_path / "folder"], overwrite=True)
    with pytest.raises(PartlabError, match="file is a file"):
        write([tmp_path / "folder/file/deeper/out.ply"], overwrite=True)
