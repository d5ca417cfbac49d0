"""A file as people save it gives the numbers of a clean one, or says why it cannot."""

import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from regbench_datasets import DataError, load

CLEAN = "größe,town,y\n1250.5,Genève,10.25\n980,Zürich,-8.5\n2100.75,Genève,21\n15,Zürich,0.5\n"
X, Y = [[1250.5, 0], [980, 1], [2100.75, 0], [15, 1]], [[10.25], [-8.5], [21], [0.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "tabs among spaces": CLEAN.replace(",G", "  \tG").replace(",", " ").replace("\t", "\t ", 1),
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "thousands points": EUROPEAN.replace("1250", "1.250").replace("2100", "2.100"),
    "thousands spaces": EUROPEAN.replace("1250", "1\u00a0250").replace("2100", "2 100"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "typeset minus": CLEAN.replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "separate accents": CLEAN.replace("è", "e\u0300", 1),
    "padded with NUL": CLEAN.replace("Genève", "Genève\0", 1),
    "no last line end": CLEAN.strip(),
    "title": "Prices; by town, year, and size, 2024\n\n" + CLEAN,
    "padded title": "Prices,,\nYear,2024,\n,,\n" + CLEAN,
    "group names": "Flat,Flat,Sale\n" + CLEAN,
    "comments": "# made by hand\n# " + CLEAN,
    "excel hint": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n") + ",,\n  \n",
    "bare delimiters": CLEAN + ",,\n,,\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "trailing delimiter in the header": CLEAN.replace("y\n", "y,\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "spaces and quotes": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_answer(read, form):
    data = read(SAVED[form], targets=(" Y",))
    assert (data.features, data.targets) == (("größe", "town_Zürich"), ("y",))
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)


@pytest.mark.parametrize("form", SAVED)
def test_the_header_is_found_without_the_targets_name(read, form):
    data = read(SAVED[form], targets=("4" if form == "empty first column" else "3",))
    assert (data.targets, data.X.tolist()) == (("y",), X)


def test_gzip(read, refusal):
    packed = gzip.compress(EUROPEAN.encode("cp1252"))
    assert read(packed, "data.CSV.GZ").X.tolist() == X
    assert "ended before" in refusal(packed[:-12], "data.csv.gz")


def test_what_reading_did_is_noted(read):
    notes = " ".join(read(("Prices\n" + EUROPEAN.replace("980", "1.980")).encode("cp1252")).notes)
    for told in (
        "cp1252",
        "Skipped 1 line",
        "'Genève' is the one that they",
        "'1.980' was read as 1980",
    ):
        assert told in notes
    assert read("x,y\n1,2\n3,5\n").notes == ()


@settings(
    derandomize=True,
    max_examples=150,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.data())
def test_any_floats_survive_any_dialect(read, data):
    width = data.draw(st.integers(2, 5))
    number = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-99, 999).map(float)
    rows = data.draw(st.lists(st.tuples(*[number] * width), min_size=1, max_size=4))
    rows.append((0.5,) * width)  # settles the decimal mark
    delimiter, mark = data.draw(st.sampled_from(",;\t| ")), data.draw(st.sampled_from(".,"))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow([*data.draw(st.permutations(["x", "°C", "año", "a, b", "€"]))[1:width], "y"])
    writer.writerows([repr(v).removesuffix(".0").replace(".", mark) for v in row] for row in rows)
    encoding = data.draw(st.sampled_from(["utf-8", "utf-16", "cp1252"]))
    found = read(text.getvalue().encode(encoding))
    np.testing.assert_array_equal(np.hstack([found.X, found.y]), rows)
    assert set(found.features) <= {"x", "°C", "año", "a, b", "€"}


def test_numbers_are_the_nearest_float64(read):
    hard = ["0.1", "2.2250738585072011e-308", "9007199254740993", "1.00000000000000011102230246252"]
    data = read("x,y\n" + "".join(f"{text},{at}.5\n" for at, text in enumerate(hard)))
    assert data.X[:, 0].tolist() == list(map(float, hard))
    assert "2^53" in data.notes[0]


def test_a_comma_and_a_space_between_whole_numbers(read):
    data = read("a, b, y\n1, 2, 3\n4, 7, 5\n")
    assert (data.features, data.X.tolist()) == (("a", "b"), [[1, 2], [4, 7]])


def test_commas_in_the_text_of_a_semicolon_file(read):
    data = read("x;who;y\n1,5;Lee, A;2\n2,5;Kim, B;3\n4;Lee, A;1,25\n3,5;Kim, B;7,5\n")
    assert data.X.tolist() == [[1.5, 1], [2.5, 0], [4, 1], [3.5, 0]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("12,5 130,2\n47,25 411,5\n33,5 250,75\n", [[12.5], [47.25], [33.5]]),
        ("12,5 €\t1,5\t130,2 €\n47,25 €\t2,5\t411,5 €\n", [[12.5, 130.2], [47.25, 411.5]]),
        ("a flat by the lake,1.5\nan old house in town,2.5\n" * 3, [[0], [1]] * 3),
    ],
)
def test_spaces_and_commas_inside_cells_do_not_split_a_narrow_table(read, content, expected):
    assert read(content, targets=("2",)).X.tolist() == expected


UCI = '18.0   8   307.0\t"chevy malibu"\n15.0   8   350.0\t"buick"\n26.0   4   97.00\t"vw 1131"\n'


def test_no_header(read, refusal):
    data = read(UCI, "auto.data", targets=("1",), features=("3", "2"))
    assert data.features == ("column3", "column2")
    assert (data.X.tolist(), data.y.tolist()) == ([[307, 8], [350, 8], [97, 4]], [[18], [15], [26]])
    named = read(UCI, names=("y", "cylinders", "size", "car"), exclude=("car",))
    assert (named.features, len(named.X)) == (("cylinders", "size"), 3)
    assert "--names or --header" in refusal(UCI)
    assert "2 names for 4 columns" in refusal(UCI, names=("x", "y"))


@pytest.mark.parametrize("title", ["", "# two columns of numbers\n", "Results\n"])
def test_a_missing_value_does_not_make_the_first_row_a_title(refusal, title):
    line = 1 + title.count("\n")
    assert f"line {line}: '?'" in refusal(title + "? 1\n2 3\n4 7\n", targets=("2",))


def test_names_replace_a_header(read):
    assert read("a,b\n1,2\n3,5\n", names=("x", "y")).X.tolist() == [[1], [3]]


def test_what_numpy_saves(read):
    text = io.StringIO()
    np.savetxt(text, [[1 / 3, 2], [4, 7]], header="x y")
    data = read(text.getvalue())
    assert (data.features, data.X.tolist()) == (("x",), [[1 / 3], [4]])


@pytest.mark.parametrize("first", ["0,1,2", "2019,2020,2021", "size,2019,7"])
def test_a_first_row_that_could_be_either(read, refusal, first):
    content = f"{first}\n1.5,2.5,3.5\n4.5,1.5,0.5\n2.5,2.5,9.5\n"
    assert "--header or --no-header" in refusal(content, targets=("1",))
    assert len(read(content, targets=("1",), header=True).X) == 3
    kept = read(content, targets=("3",), features=("2",), header=False)
    assert kept.X[0, 0] == float(first.split(",")[1])


def test_years_are_a_header_when_the_target_is_one(read, refusal):
    content = "sex,2010,2020\nM,7,1\nF,9,2\nM,4,3\n"
    assert read(content, targets=("2020",)).features == ("sex_M", "2010")
    assert "--header or --no-header" in refusal(content, targets=("3",))


def test_a_first_row_that_starts_with_a_hash_is_not_a_comment(read):
    assert len(read("#1,1,2\nb,2,5\nc,4,4\n", targets=("3",), features=("2",)).X) == 3


@pytest.mark.parametrize(
    ("content", "as_point", "as_comma"),
    [
        ('x,y\n"1,234",2\n5,3\n', 1234, 1.234),
        ("x;y\n1,234;2\n5;3\n", 1234, 1.234),
        ("x;y\n1.234;2\n5;3\n", 1.234, 1234),
    ],
)
def test_thousands_or_decimals(read, refusal, content, as_point, as_comma):
    message = refusal(content, drop_rows=True)
    assert "column 'x', line 2" in message and "--decimal" in message
    assert read(content, decimal=".").X[0, 0] == as_point
    assert read(content, decimal=",").X[0, 0] == as_comma


def test_a_point_in_a_comma_separated_file_is_decimal(read, refusal):
    assert read("x,y\n1.234,2\n5,3\n").X[0, 0] == 1.234
    assert "line 4: '1,5'" in refusal('x,y\n1.234,2\n5.678,3\n"1,5",4\n')


def test_mixed_decimal_marks_are_neither_text_nor_dropped(refusal):
    message = refusal("a;b;y\n1.5;1,5;2.5\n2.5;1,5;3.5\n", drop_rows=True)
    assert "column 'b', line 2" in message and "--decimal" in message


def test_another_code_page_by_name(read):
    content = "площадь,y\n1,2\n3,5\n".encode("cp1251")
    assert read(content, encoding="cp1251").features == ("площадь",)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "data.csv: it is empty"),
        ("x,y\n", {}, "no rows of data"),
        ("x,y\n1,2\n", {"targets": ()}, "--target: 'x', 'y'"),
        ("x,y\n1,2\n\n3\n4,5\n6,7\n", {}, "line 4 has 1 field, not 2"),
        ("x,y\n1,2\n3,4,5\n4,5\n6,7\n8,1\n", {}, "line 3 has 3 fields, not 2"),
        ("x,y\n1,5,2\n3,5,4\n", {}, "line 2 has 3 fields, not 2"),
        ("a b c d\n1 2 3\n4 7 6\n", {"targets": ("1",)}, "line 1 has 4 fields"),
        ('x,y,n\n1,2,a\n3,4,"b\n5,6,c\n', {"exclude": ("n",)}, "line 3 starts a field"),
        ('x,n,y\n1,"a\n\nb",2\n?,c,3\n', {"exclude": ("n",)}, "column 'x', line 5"),
        ("x,x,y\n1,2,3\n4,6,5\n", {}, "2 columns are called 'x'"),
        ("x,X,y\n1,2,3\n4,6,5\n", {"features": ("x ",)}, "could be columns 1 and 2"),
        ("x,y\n1,2\n", {"delimiter": "::"}, "one ASCII character"),
        ("x,y\n1,2\n", {"encoding": "utf-9"}, "unknown encoding"),
        ("x,y\n1,2\n3,é\n".encode("cp1252"), {"encoding": "utf-8"}, "line 3 is not utf-8"),
        (bytes(range(255)), {}, "not text"),
    ],
)
def test_refusals_name_the_cause(refusal, content, options, message):
    assert message in refusal(content, **options)


def test_names_that_differ_only_in_case_or_not_at_all_can_still_be_chosen(read):
    assert read("x,X,y\n1,2,3\n4,6,5\n", features=("X",)).X.tolist() == [[2], [6]]
    assert read("x,x,y\n1,2,3\n4,6,5\n", exclude=("1",)).X.tolist() == [[2], [6]]


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "houses.csv").touch()
    with pytest.raises(DataError, match=r"no file .*huoses\.csv; did you mean 'houses\.csv'"):
        load(str(tmp_path / "huoses.csv"))
    with pytest.raises(DataError, match="folder"):
        load(str(tmp_path))
