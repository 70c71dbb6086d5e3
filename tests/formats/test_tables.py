import numpy as np
import openpyxl
import pytest

from fuzzyctl import FuzzyctlError
from fuzzyctl.formats import read_table, write_table
from fuzzyctl.formats.tables import source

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
        "time,level\n,-\n0,2.5\n1,-4\n2,1200.25\n",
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
    monkeypatch.setattr(source, "_BLOCK_CHARACTERS", 50)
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


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1254", "süre (s);güç (%);sıcaklık (°C)"),
        ("cp1254", "zaman;ısıtıcı;basınç"),
        ("cp1250", "čas;výkon;otáčky"),
        ("cp1250", "doba [s];příkon [W];teplota [°C]"),
        ("cp1250", "czas;napięcie;prędkość"),
        ("cp949", "시간;전력;온도"),
        ("cp1251", "время;мощность;температура"),
        ("gbk", "时间;功率;温度"),
        ("cp932", "時間;電力;温度"),
        ("cp1252", "Zeit;Stellgröße;Füllhöhe"),
        ("cp1252", "durée;puissance;température (°C)"),
        ("cp1252", "time;pwm;temp (°C)"),
        ("cp1252", "time (µs);current (µA);temp"),
        ("utf-8", "time;pwm;temp (°C)"),
        ("utf-16", "süre;výkon;온도"),
        ("utf-32", "süre;výkon;온도"),
    ],
)
def test_a_short_header_above_many_numbers_keeps_its_letters(table, encoding, header):
    rows = "".join(f"{k};80;{20 + k / 7:.2f}\r\n" for k in range(3000))
    assert table(f"{header}\r\n{rows}", encoding).names == tuple(header.split(";"))


@pytest.mark.parametrize("separator", [",", ", ", ";", "; ", "\t", "|", " ", "   "])
def test_the_separator_is_found_among_decimal_commas_dates_and_words(table, separator):
    random = np.random.default_rng(0)
    for _ in range(20):
        values = random.normal(0, 50, (random.integers(2, 30), random.integers(1, 5))).round(random.choice([0, 2, 5]))
        mark = random.choice([".", ","]) if separator[0] in ";\t|" else "."
        other = random.choice(
            ["10:00:00", "ON", *(["31.01.2024 10:00:00", "big red one"] if separator.strip(" ") else [])]
        )
        names = [f"x{k}" for k in range(values.shape[1])]
        rows = [separator.join([other, *(f"{value:.5f}".replace(".", mark) for value in row)]) for row in values]
        assert np.array_equal(table("\n".join([separator.join(["other", *names]), *rows])).numbers(names), values)


def test_every_way_of_reading_skips_the_same_messages(table):
    read = table("time kind level\n0 a 1\nSetpoint is 50\n1 b 2\n2 a 3\n3 b 4\n")
    assert read.numbers(["level"]).ravel().tolist() == [1, 2, 3, 4]
    assert read.labels("kind").tolist() == ["a", "b", "a", "b"]


def test_words_for_on_and_off_are_numbers_unless_they_are_among_other_words(table):
    read = table("fan,size,x\nON,low,1\noff,high,2\nOn,medium,3\nOFF,low,4\n")
    assert read.numbers(["fan"]).ravel().tolist() == [1, 0, 1, 0]
    assert (read.is_text("fan"), read.is_text("size")) == (False, True)


def test_a_workbook_names_the_row_of_a_bad_cell_and_refuses_a_stray_one(tmp_path):
    book = openpyxl.Workbook()
    for place, value in {"B3": "a", "C3": "b", "B4": 0.1 + 0.2, "C4": True, "B5": "x1", "C5": False, "B6": 3}.items():
        book.active[place] = value
    book.active["C6"] = True
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").numbers(["b"]).ravel().tolist() == [1, 0, 1]
    with pytest.raises(FuzzyctlError, match=r"line 5: column 1 \(a\) has 'x1'"):
        read_table(tmp_path / "book.xlsx").numbers()
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(FuzzyctlError, match="stray cells"):
        read_table(tmp_path / "book.xlsx")
