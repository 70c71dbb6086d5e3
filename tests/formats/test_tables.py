import numpy as np
import pytest

from fuzzyctl import FuzzyctlError
from fuzzyctl.formats import read_table, write_table
from fuzzyctl.formats.tables import table as tables

ROWS = [[0, 2.5], [1, -4], [2, 1200.25]]


@pytest.fixture
def table(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "data.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "data.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "time,level\n0,2.5\n1,-4\n2,1200.25\n",
        "\ufeffTIME, Level (m)\r\n0, 2.5\r\n\r\n  \r\n1, -4\r\n2, 1.20025e3",
        "time;level\n0;2,5\n1;−4\n2;1.200,25\n;\n;\n",
        "time\tlevel\n0\t2,5\n1\t-4\n2\t1\xa0200,25\n",
        "  time   level\n   0     2.5\n   1\t-4\n   2  1200.25\n",
        "time|level\r0|2.5\r1|-4\r2|1200.25\r",
        '"time","level"\n"0","2.5"\n"1","-4"\n"2","1,200.25"\n',
        "sep=;\nRig 3, second run\n\ntime;level;\n0;2.5;\n1;-4;\n2;1200.25;\n",
        "Operator,Kim\nRows,3\n\ntime,level\n0,2.5\n1,-4\n2,1200.25\n",
        "time,level\ns,m\n0,2.5\n1,-4\n2,1200.25\n",
        "# time level\n0 2.5\n# a remark\n1 -4\n2 1200.25\n",
        "time,level\n0,2.5\ntime,level\n1,-4\n2,1200.25\nTotal,1198.75\n",
        ',note,level,time\n0,"a, b\nc",2.5,0\n1,,-4,1\n2,x,1200.25,2\n',
        "time,level\n23:59:59,2.5\n00:00:00,-4\n00:00:01,1200.25\n",
        "time,level\n12:59:59.5 PM,2.5\n1:00:00.5 PM,-4\n1:00:01.5 PM,1200.25\n",
        "time,level\n2024-03-31T01:59:59+01:00,2.5\n2024-03-31T03:00:00+02:00,-4\n2024-03-31 01:00:01Z,1200.25\n",
        "time;level\n29.02.2024 23:59:59;2,5\n01.03.2024 00:00:00;-4\n01.03.2024 00:00:01;1200,25\n",
        "time,level\n01/02/2024 23:59:59,2.5\n02/02/2024 00:00:00,-4\n02/02/2024 00:00:01,1200.25\n",
        "time,level\n01/02/2024 23:59:59,2.5\n01/03/2024 00:00:00,-4\n01/03/2024 00:00:01,1200.25\n",
        "time,level\n31 Dec 2024 23:59:59,2.5\n1 Jan 2025 00:00:00,-4\n1 Jan 2025 00:00:01,1200.25\n",
    ],
)
def test_tables_as_people_save_them(table, text):
    assert table(text).numbers(["time", "level"]).tolist() == ROWS


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_encodings(table, encoding):
    assert table("durée\tlevel\n0\t2.5\n1\t-4\n2\t1200.25\n", encoding).numbers(["Durée", 2]).tolist() == ROWS


@pytest.mark.parametrize("title", ["", "A title\n", "\ufeff"])
def test_without_a_header_columns_go_by_position(table, title):
    read = table(title + "0,2.5\n1,-4\n2,1200.25\n")
    assert (read.has_header, read.names) == (False, ("column 1", "column 2"))
    assert read.numbers(["1", 2]).tolist() == ROWS


@pytest.mark.parametrize("text", ["level\n2.5\n-4\n", "level\n2,5\n-4\n", "level\n2,5\n-4,0\n"])
def test_one_column(table, text):
    assert table(text).numbers(["level"]).tolist() == [[2.5], [-4]]


def test_text_columns_are_labels(table):
    read = table("kind,size\n#1,1\n iris ,2\n#1,3\n")
    assert (read.is_text("kind"), read.is_text("size")) == (True, False)
    assert read.labels(1).tolist() == ["#1", "iris", "#1"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a,b\n1,2\n3,\n5,6\n", 3, r"column 2 \(b\) has no value"),
        ("a,b\n1,2\n\n3,4\n5", 5, r"column 2 \(b\) has no value"),
        ("a,b\n1,x\n3,4\n5,6\n", 2, r"column 2 \(b\) has 'x'"),
        ("a,b\nn/a,n/a\n3,4\n5,6\n", 2, r"column 1 \(a\) has 'n/a'"),
        ("x,2\n3,4\n5,6\n", 1, "column 1 has 'x'"),
        ("a,b\n1,2\n#N/A,4\n5,6\n", 3, "#N/A"),
        ("a,b\n1,2\n3,NaN\n", 3, "finite"),
        ("a,b\n1,2\n3,1,200.5\n5,6\n7,8\n", 3, "3 cells"),
        ("a;b\n1;2,5\n3;1.200\n", 3, "one decimal mark"),
        ("a\tb\n1\t2\n3\t1,200\n", 3, "thousands or decimals"),
        ("a,b\n01/02/2024,1\n02/02/2024,2\n", 3, "day or month"),
        ("a,b\n10:15,1\n10:16,2\n", 2, "hours or minutes"),
        ("a,b\n", None, "no rows"),
        ("a,A \n1,2\n", None, "no column 'b'"),
        ("a,b,b\n1,2,3\n", None, "both named 'b'"),
        ("PK\x03\x04", None, "Save it as CSV"),
    ],
)
def test_what_is_missing_or_ambiguous_is_named(table, text, line, words):
    with pytest.raises(FuzzyctlError, match=words) as caught:
        read = table(text)
        read.numbers(["a", "b"] if read.has_header else None)
    assert (caught.value.file.name, caught.value.line) == ("data.csv", line)


def test_chunks_cover_every_row_once_and_count_lines_across_them(table, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK", 50)
    text = "a;b\n" + "".join(f"{k};{k}{',5' * (k > 40)}\n" for k in range(100))
    chunks = list(table(text).chunks())
    assert len(chunks) > 5
    assert np.vstack(chunks).tolist() == [[k, k + 0.5 * (k > 40)] for k in range(100)]
    with pytest.raises(FuzzyctlError, match="line 102: column 2"):
        table(text + "1;x\n").numbers()


def test_written_numbers_read_back_exactly_and_names_stay_text(tmp_path):
    rows = np.random.default_rng(0).normal(size=(50, 3)) * [1e-200, 1, 1e200]
    names = ("=1+1", 'a,"b"', "°C")
    write_table(tmp_path / "out.csv", names, [rows[:20], rows[20:]])
    assert (tmp_path / "out.csv").read_text(encoding="utf-8").startswith('\ufeff\'=1+1,"a,""b""",°C\n')
    assert read_table(tmp_path / "out.csv").names == names
    assert np.array_equal(read_table(tmp_path / "out.csv").numbers(), rows)
