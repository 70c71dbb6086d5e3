"""`fit` does not learn from a column that only labels the rows, and leaves out rows with a missing value."""

import csv

import numpy as np
import pandas as pd
import pytest

from fuzzyctl import FuzzyctlError, fit


@pytest.fixture
def houses():
    """Numbered in order of price and then shuffled, so that the index gives the price away."""
    random = np.random.default_rng(0)
    size = random.uniform(1, 2, 60).round(3)
    frame = pd.DataFrame({"size": size, "price": (100 * size + random.normal(0, 20, 60)).round(1)})
    return frame.sort_values("price", ignore_index=True).sample(frac=1, random_state=0)


def error_of(data, **options):
    return fit("wang-mendel", data, **options).scores["training"].rmse


def as_r_writes(frame, path, **options):
    frame.rename(index=lambda row: str(row + 1)).to_csv(path, quoting=csv.QUOTE_NONNUMERIC, **options)


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path),
        lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
        lambda frame, path: frame.to_csv(path, sep="\t"),
        lambda frame, path: frame.set_axis([0, 1], axis=1).to_csv(path),
        lambda frame, path: frame.set_axis([0, 1], axis=1).to_csv(path, index=False),
        lambda frame, path: frame.rename(index=lambda row: row % 25).to_csv(path),
        lambda frame, path: frame.rename(index="house {}".format).to_csv(path),
        lambda frame, path: frame.set_index([frame.index // 7, frame.index]).to_csv(path),
        lambda frame, path: frame.reset_index().to_csv(path),
        lambda frame, path: frame.reset_index(names="Unnamed: 0").to_csv(path),
        lambda frame, path: frame.rename(index=lambda row: 1000 + 7 * row).to_csv(path, index_label="HouseId"),
        lambda frame, path: frame.to_csv(path, index_label="No."),
        lambda frame, path: frame.to_csv(path, index_label="sample"),
        lambda frame, path: frame.rename(index=lambda row: row / 4).to_csv(path, index_label="time (s)"),
        lambda frame, path: frame.set_axis(pd.to_datetime(frame.index, unit="h")).to_csv(path, index_label="sold"),
        as_r_writes,
        lambda frame, path: as_r_writes(frame, path, index_label=False, sep=" "),
        lambda frame, path: as_r_writes(frame, path, header=False),
    ],
)
def test_a_row_label_is_not_an_input(houses, tmp_path, save):
    save(houses, tmp_path / "houses.csv")
    result = fit("wang-mendel", tmp_path / "houses.csv")
    assert len(result.controller.input_names) == 1
    assert result.scores["training"].rmse == pytest.approx(error_of(houses.to_numpy()))


def test_a_frame_that_was_read_back_with_its_index(houses, tmp_path):
    houses.to_csv(tmp_path / "houses.csv")
    frame = pd.read_csv(tmp_path / "houses.csv")
    for result in fit("wang-mendel", frame), fit("wang-mendel", frame.iloc[:, :2], frame["price"]):
        assert result.controller.input_names == ("size",) and "'Unnamed: 0' only labels the rows" in str(result)
    assert error_of(frame, inputs=[1, 2]) < error_of(frame) / 2


@pytest.mark.parametrize("options", [{"header": False}, {"index_label": "house"}])
def test_row_numbers_that_may_be_an_input_are_left_to_the_user(houses, tmp_path, options):
    houses.to_csv(tmp_path / "houses.csv", **options)
    with pytest.raises(FuzzyctlError, match=r"each row number once.*--input"):
        fit("wang-mendel", tmp_path / "houses.csv")


@pytest.mark.parametrize("name", ["refractive index", "time", "step", "no of rooms", "id"])
def test_an_input_that_is_only_named_like_a_label_is_kept(houses, name):
    values = np.arange(60) % 5 if name in ("step", "no of rooms") else np.random.default_rng(1).uniform(1, 2, 60)
    houses.insert(0, name, values)
    assert fit("wang-mendel", houses).controller.input_names == (name, "size")


def test_a_label_alone_is_nothing_to_learn_from(houses, tmp_path):
    houses["price"].to_csv(tmp_path / "prices.csv")
    with pytest.raises(FuzzyctlError, match="only labels the rows"):
        fit("wang-mendel", tmp_path / "prices.csv")


@pytest.mark.parametrize("missing", ["", "NA", "#N/A", "nan", "inf"])
def test_rows_with_a_missing_value_are_left_out_and_counted(houses, tmp_path, missing):
    houses.iloc[5, 0] = houses.iloc[9, 1] = np.nan
    houses.to_csv(tmp_path / "houses.csv", index=False, na_rep=missing)
    for data, place in (tmp_path / "houses.csv", "line 7"), (houses, "row 6"):
        result = fit("wang-mendel", data)
        assert result.scores["training"].rmse == error_of(houses.dropna())
        assert "2 rows with a missing value" in str(result) and place in str(result)


def test_a_row_without_its_class_is_left_out(houses, tmp_path):
    houses["price"] = np.where(houses["size"] > 1.5, "dear", "cheap")
    houses.iloc[3, 1], houses.iloc[8, 1] = None, "NA"
    houses.to_csv(tmp_path / "houses.csv")
    result = fit("nefclass", tmp_path / "houses.csv")
    assert list(result.details["classes"]) == ["cheap", "dear"] and result.scores["training"].rows == 58


def test_a_column_that_is_mostly_empty_is_named(houses):
    houses.iloc[10:, 0] = np.nan
    with pytest.raises(FuzzyctlError, match="row 11 of the column 'size'"):
        fit("wang-mendel", houses)


def test_a_serial_log_and_a_workbook_give_the_clean_tables_rules(houses, tmp_path):
    lines = [f"10:15:00.120 -> size:{size}m,price:{price}" for size, price in houses.to_numpy()]
    (tmp_path / "log.txt").write_text("\n".join(["Ready", *lines, "10:15:00.120 -> size:1.5m,price:ovf"]))
    houses.to_excel(tmp_path / "houses.xlsx")
    assert error_of(tmp_path / "log.txt") == error_of(tmp_path / "houses.xlsx") == error_of(houses)
    assert "1 line of text" in str(fit("wang-mendel", tmp_path / "log.txt"))
