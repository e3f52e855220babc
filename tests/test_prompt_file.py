import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partlab import PartlabError
from partlab.data.prompt_file import read_texts
from partlab.shapes.categories import CATEGORIES


def read(folder, content):
    (path := folder / "prompts.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_texts(path, CATEGORIES["chair"])


@pytest.mark.parametrize(
    "content",
    [
        'a,back,"tall, proud"\n',
        "id,part,text\na,back,tall, proud\n",
        'id,part,text,batch\na,back,"tall, proud",second\n',
        "text;part;id\ntall, proud;back;a\n",
        ',id,part,text\n0,a,back,"tall, proud"\n',
        "\ufeffMy prompts\n\nChair no.\tPart\tWords\r\na\tBackrest\ttall, proud\r\n\t\t\r\n",
        'Shape ID,Author,Part name,Prompt\na,,back,"tall,\nproud"\n',
    ],
)
def test_the_header_says_which_column_is_which(tmp_path, content):
    assert read(tmp_path, content) == {("a", 0): ["tall, proud"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,back,tall,second\n", "line 1 has 4 cells"),
        ("id,part,text,batch\na,back,tall, proud,second\n", "line 2 has 5 cells"),
        ("id,part,words,batch\na,back,tall,second\n", "line 1 names no text column"),
        ("id,part,text,text\na,back,tall,low\n", "two columns 'text'"),
        ("a,bak,low\nb,back,tall\n", "line 1 is neither"),
        ("id,part,text\na,bak,low\nb,back,tall\n", "line 2 should hold"),
        ("id,part,text\n,back,low\n", "line 2 should hold"),
        ('id,part,text\na,back,"low\nb,back,tall\n', "line 2 opens a quote"),
        ("a,back,élégant".encode("latin-1"), "UTF-8"),
    ],
)
def test_a_doubtful_row_is_refused_by_its_line(tmp_path, content, cause):
    with pytest.raises(PartlabError, match=f"prompts.csv: .*{cause}"):
        read(tmp_path, content)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.permutations(["id", "part", "text", "notes"]),
    st.sampled_from(",;\t"),
    st.lists(st.text('ab,;"é', min_size=1), min_size=1, max_size=4),
)
def test_any_order_and_separator_give_the_same_texts(tmp_path_factory, columns, delimiter, texts):
    with (path := tmp_path_factory.getbasetemp() / "any_order.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, delimiter=delimiter)
        writer.writeheader()
        writer.writerows({"id": "7", "part": "legs", "text": text, "notes": "seat"} for text in texts)
    assert read_texts(path, CATEGORIES["chair"]) == {("7", 2): texts}
