"""A filter picks the same rows from every format: those that SQLite picks from a clean table."""

import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from spintens.errors import DataError
from spintens.io.read.formats import delimited
from spintens.io.read.formats.layer import Request
from spintens.io.read.formats.opening import open_layer

pytestmark = pytest.mark.usefixtures("folder")
FORMATS = ["gpkg", "shp", "fgb", "geojson", "geojsonl", "parquet", "csv", "tsv", "xlsx", "memory"]
WORDS = ["theft", "Theft", "it's", "a, b", "007", "7", "Åre"]


def picked(data, where, **options):
    layer = open_layer(data, Request("point", **options))
    return [int(row) for table in layer.tables(["row"], where) for row in table["row"].to_pylist()]


def random_table(rng, n=40):
    start = pd.Timestamp("2023-12-25")
    table = pd.DataFrame(
        {
            "n": pd.array(rng.integers(-5, 120, n), "Int64"),
            "size": rng.integers(-40, 40, n) / 4,
            "the kind": rng.choice(WORDS, n),
            "day": (start + pd.to_timedelta(rng.integers(0, 25, n), "D")).date,
            "when": start + pd.to_timedelta(rng.integers(0, 100, n) * 6, "h"),
            "open": pd.array(rng.random(n) < 0.5, "boolean"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.15).assign(row=range(n), lon=9.5, lat=48.5)


def random_filter(rng, depth=2):
    if depth and rng.random() < 0.7:
        one, other = random_filter(rng, depth - 1), random_filter(rng, depth - 1)
        return rng.choice([f"{one} AND {other}", f"({one} OR {other})", f"NOT ({one})"])
    sign, k = rng.choice(["=", "<>", "<", "<=", ">", ">="]), rng.integers(-3, 12)
    word, day = rng.choice(WORDS).replace("'", "''"), f"2024-01-{rng.integers(1, 18):02}"
    field = rng.choice(["n", "size", '"the kind"', "day", '"when"', "open"])
    return rng.choice(
        [
            f"n {sign} {10 * k}",
            f"N / 10 {sign} {k}",
            f"size / 2 {sign} {k}",
            f"n % 3 = 1 AND size {sign} n / 9",
            f"size BETWEEN {k - 5} AND {k}.5",
            f"n NOT IN ({k}, 7, 99)",
            f"\"the kind\" {rng.choice(['=', '<>'])} '{word}'",
            f"\"the kind\" LIKE '{word[0]}%'",
            f'length("the kind") {sign} size',
            f"day {sign} '{day}'",
            f"\"when\" {sign} '{day} 12:00:00'",
            f"date(\"when\") {sign} '{day}'",
            f"strftime('%m', day) = '01' OR open = {k % 2}",
            f"{field} IS NULL",
            f"CASE WHEN open THEN n ELSE size END {sign} {k}",
        ]
    )


def saved(table, suffix):
    name = f"in.{suffix}"
    points = gpd.GeoDataFrame(table, geometry=shapely.points(table[["lon", "lat"]]), crs=4326)
    if suffix == "csv":
        days = pd.to_datetime(table["day"]).dt.strftime("%d/%m/%Y")
        table.assign(day=days).to_csv(name, sep=";", decimal=",", index=False)
    elif suffix == "tsv":
        table.to_csv(name, sep="\t", index=False, na_rep="", date_format="%Y-%m-%dT%H:%M+02:00")
    elif suffix == "xlsx":
        table.to_excel(name, index=False)
    elif suffix == "parquet":
        points.to_parquet(name, row_group_size=7)
    elif suffix != "memory":
        points.to_file(name, use_arrow=True)
    return table if suffix == "memory" else name


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(3))
def test_a_random_filter_picks_the_same_rows_everywhere(seed, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 600)
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    files = {suffix: saved(table, suffix) for suffix in FORMATS}
    with closing(sqlite3.connect(":memory:")) as clean:
        table.to_sql("rows", clean)
        for where in [random_filter(rng) for _ in range(20)]:
            expected = [row for (row,) in clean.execute(f"SELECT row FROM rows WHERE {where}")]
            for suffix, file in files.items():
                assert sorted(picked(file, where)) == expected, (suffix, where)


TABLE = """row,lon,lat,hour,age,day,zone,end,clock,id
0,9,48,00,unknown,31/12/2023,01,a,5:30,617700169958293503
1,9,48,05,9,01/01/2024,1,b,14:00,617700169958293504
2,9,48,06,18,02/01/2024,3A,,2:00 PM,3
3,9,48,23,NA,,NA,a,,4
"""


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("hour < 6", [0, 1]),
        ("hour < '6'", [0, 1]),
        ("hour LIKE '0%'", [0, 1, 2]),
        ("age < 18", [1]),
        ("age >= 18", [2]),
        ("age = 'unknown'", [0]),
        ("age IS NULL", [3]),
        ("zone = '01'", [0]),
        ("zone = 1", [0, 1]),
        ("zone <> 1", [2]),
        ("day >= '2024-01-01'", [1, 2]),
        ("day >= 2024-01-02", [2]),
        ("day >= '2024'", [1, 2]),
        ("day = '31 Dec 2023'", [0]),
        ("day BETWEEN '20231231' AND '1.1.2024' AND hour > 0", [1]),
        ("clock > '06:00'", [1, 2]),
        ("end = 'a' -- a remark", [0, 3]),
        ("id = 617700169958293503", [0]),
        ("strftime('%Y', day) >= 2024", [1, 2]),
        ("strftime('%w', day) NOT IN (0, 6)", [1, 2]),
        ("strftime('%Y', day) = '2023'", [0]),
        ("CAST(strftime('%d', day) AS INTEGER) / 2 = 15", [0]),
        ("strftime('%H', clock) < 6", [0]),
        ("substr(age, 1, 1) > 5", [1]),
        ("trim(zone, 'A') > 1", [2]),
        ("date(day) <= '31/12/2023'", [0]),
        ("date(day) >= '2024-1-2'", [2]),
        ("datetime(day) <= '2024-01-01'", [0, 1]),
        ("date(day) <= '2024'", [0, 1, 2]),
        ("time(clock) < '6:00'", [0]),
        ("day BETWEEN '2023' AND '2024'", [0, 1, 2]),
        ("day BETWEEN '02/01/2024' AND '31/01/2024'", [2]),
        ("day = '2024-01'", [1, 2]),
        ("day > '2023-12'", [1, 2]),
        ("1 = iif(hour > 5, 1, 0)", [2, 3]),
        ("1 = 1 AND (hour = 5 OR hour > -1 AND hour < 1)", [0, 1]),
    ],
)
def test_a_field_is_read_as_what_it_is_compared_with(where, rows):
    Path("in.csv").write_text(TABLE)
    assert picked("in.csv", where) == rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ('"yaer" >= 2020', "no field 'yaer'"),
        ("yaer >= 2020", "no such column: yaer"),
        ('end = "a"', "single quotes"),
        ("day >= 2024", "holds dates"),
        ("day >= 01/02/2024", "holds dates"),
        ("day >= '2024-13-45'", "is none"),
        ("day >= '01/02/2024'", "--date-order"),
        ("hour > '2024-01-01'", "holds numbers"),
        ("date(day) > 2023", "strftime"),
        ("date(day) > 'May'", "gives dates"),
        ("day >= CAST('2024-01-01' AS DATE)", "CAST makes no dates"),
        ("zone > 1", "'3A' in 'zone' is no number"),
        ("'end' <> 'a'", "names no field"),
        ("lower(zone) > 1", "compares '3a' with a number"),
        ("hour = 5 OR 6", "names no field"),
        ("1 <= hour <= 5", "chains"),
        ("hour > 1; DROP TABLE cells", "cannot be applied"),
    ],
)
def test_what_could_be_misread_is_refused(where, message):
    Path("in.csv").write_text(TABLE)
    with pytest.raises(DataError, match=message):
        picked("in.csv", where)


@pytest.mark.parametrize("suffix", ["gpkg", "tsv", "xlsx"])
def test_spaces_around_a_cell_do_not_count(suffix):
    table = pd.DataFrame({"row": [0, 1], "kind": [" theft ", "fraud"], "lon": 9.0, "lat": 48.0})
    assert picked(saved(table, suffix), "kind = 'theft'") == [0]


def test_the_order_of_dates_can_be_given():
    Path("in.csv").write_text("row,lon,lat,day\n0,9,48,01/02/2024\n1,9,48,02/01/2024")
    assert picked("in.csv", "day >= '01/02/2024'", date_order="dmy") == [0]
    assert picked("in.csv", "day >= '2024-02-01'", date_order="mdy") == [1]


def test_an_order_that_does_not_fit_the_dates_is_an_error():
    Path("in.csv").write_text(TABLE)
    with pytest.raises(DataError, match="'31/12/2023' in 'day' is no date"):
        picked("in.csv", "day >= '2024-01-01'", date_order="mdy")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("suffix", FORMATS)
def test_booleans_and_times_are_the_same_text_everywhere(suffix):
    table = random_table(np.random.default_rng(5))
    file, shut = saved(table, suffix), table.row[table.open.eq(False).fillna(False)]
    assert sorted(picked(file, "open <> 'True'")) == list(shut)
    assert sorted(picked(file, "upper(open) = 'FALSE'")) == list(shut)
    noon = table.row[table.when.dt.strftime("%d %H").str.match("01 1", na=False)]
    assert sorted(picked(file, "\"when\" LIKE '2024-01-01 1%'")) == list(noon) != []


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "geojson", "parquet", "memory"])
def test_a_zoned_time_counts_as_its_clock_showed_it(suffix):
    times = pd.date_range("2020-06-30 10:00", periods=5, freq="h", tz="America/Chicago")
    table = pd.DataFrame({"row": range(5), "t": times, "lon": 9.0, "lat": 48.0})
    assert sorted(picked(saved(table, suffix), "t <= '2020-06-30 12:00:00'")) == [0, 1, 2]
