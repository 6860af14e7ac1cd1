"""The same table, saved in the ways that people and spreadsheets save it."""

from datetime import datetime

import numpy as np
import openpyxl
import pytest

from spintens.errors import DataError, UsageError
from spintens.io.read import Counts
from spintens.io.read.formats import delimited

PLAIN = "name,lon,lat,n\nCafé,9.125,48.5,1200\nB,-0.5,51.25,2.5\n"
POINTS = [[9.125, 48.5], [-0.5, 51.25]]

SAVED = {
    "plain": PLAIN,
    "no last line end": PLAIN.strip(),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "BOM": PLAIN.encode("utf-8-sig"),
    "UTF-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "Windows letters": PLAIN.encode("cp1252"),
    "bars": PLAIN.replace(",", "|"),
    "aligned": "name   lon    lat    n\nCafé   9.125  48.5   1200\nB      -0.5   51.25  2.5\n",
    "spaces after commas": PLAIN.replace(",", ", "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "quoted decimal commas": 'name,lon,lat,n\nA,"9,125","48,5","1 200"\nB,"-0,5","51,25","2,5"\n',
    "thousands": PLAIN.replace("1200", '"1,200"'),
    "typeset minus": PLAIN.replace("-", "−"),
    "title": "Thefts, by latitude, longitude\n\nsep=,\n,,,\n" + PLAIN,
    "empty rows": PLAIN.replace("\nB", "\n\n,,,\n  \nB") + ",,,\n\n",
    "line ends in a cell": PLAIN.replace("Café", '"two\n3,4,5"'),
    "ragged": "lon,lat,n,note\n9.125,48.5,1200\n-0.5,51.25,2.5,x,,\n",
    "unnamed and repeated columns": ",a,a,lon,lat,n,\n0,,,9.125,48.5,1200,\n1,,,-0.5,51.25,2.5,\n",
    "degrees and minutes": "lon,lat,n\n9°7'30\"E,48.5°N,1200\n0°30'W,N 51° 15′,2.5\n",
    "WKT": "geom;n\nPOINT (9.125 48.5);1200\nSRID=4326;POINT(-0.5 51.25);2.5".replace(
        "SRID=4326;POINT(-0.5 51.25)", '"SRID=4326;POINT(-0.5 51.25)"'
    ),
}


def coordinates(events):
    return events.frame.from_working(events.pattern.xy)


@pytest.mark.parametrize("way", SAVED)
def test_how_it_was_saved_changes_nothing(read_text, way):
    events = read_text(SAVED[way], weight="n", src_crs=4326)
    assert coordinates(events) == pytest.approx(np.array(POINTS))
    assert (events.counts, events.pattern.weights.tolist()) == (Counts(2, 2, 0, 0), [1200, 2.5])


@pytest.mark.parametrize(
    "header",
    ["LATITUDE,LONGITUDE", "lat,lng", "Latitud,Longitud", "Breitengrad,Längengrad",
     "Широта,Долгота", "decimalLatitude,decimalLongitude", "Lat (°N),Long (°E)",
     "start_lat,start_lon", "緯度,経度"],
)  # fmt: skip
def test_names_of_degrees(read_text, header):
    assert coordinates(read_text(f"{header}\n48.5,9.125")) == pytest.approx(np.array(POINTS[:1]))


@pytest.mark.parametrize(
    "header",
    ["Y,X", "Northing,Easting", "POINT_Y,POINT_X", "Hochwert,Rechtswert", "y_coord,x_coord"],
)
def test_names_of_planar_coordinates(read_text, header):
    events = read_text(f'{header}\n"5,400,000","500,123"', src_crs=32632)
    assert events.pattern.xy.tolist() == [[500_123, 5_400_000]]


def test_the_crs_chooses_between_degrees_and_metres(read_text):
    text = "X Coordinate,Y Coordinate,Latitude,Longitude\n500000,5400000,48.5,9.125"
    assert coordinates(read_text(text)) == pytest.approx(np.array(POINTS[:1]))
    assert read_text(text, src_crs=32632).pattern.xy.tolist() == [[500_000, 5_400_000]]


def test_ambiguous_columns_are_listed(read_text):
    text = "from_lon,from_lat,to_lon,to_lat\n1,2,9.125,48.5"
    with pytest.raises(DataError, match="'from_lon' and 'from_lat'; 'to_lon' and 'to_lat'"):
        read_text(text)
    events = read_text(text, x_field="TO_LON", y_field="to_lat")
    assert coordinates(events) == pytest.approx(np.array(POINTS[:1]))
    with pytest.raises(DataError, match=r"'a', 'b'.*--x-field"):
        read_text("a;b\n1;2")


def test_rows_without_coordinates_are_counted(read_text):
    assert read_text("lon,lat\n9,48\n,\nNA,NA\n\n#DIV/0!,4").counts == Counts(4, 1, 0, 3)
    footnotes = PLAIN + "Total,,,all\nSource: census of 2020\n"
    assert read_text(footnotes, weight="n").counts == Counts(4, 2, 0, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lon,lat,k\n9,48,"open\n9,49,b\n9,50,c\n', "Line 2"),
        ('lon,lat,k\n9,48,a\n9,49,"open\n9,50,"c"\n', "Line 3"),
        ("k,lon,lat\na,9,48\nSmith, John,9,49\n", "Line 3.*4 cells"),
        ("lon,lat\n9,48\n9.1.2,49\n", "Row 2.*'9.1.2'"),
        ("wkt,k\nPOINT (9 48),a\nPOINT (9,b\n", "WKT"),
        ("lon,lat\n", "no rows"),
        ("lon,lat\n,\n", "1 has no coordinates"),
        ("", "empty"),
    ],
)
def test_what_could_be_misread_is_refused(read_text, text, message):
    with pytest.raises(DataError, match=message):
        read_text(text)


def test_text_that_matters_must_decode(read_text):
    with pytest.raises(DataError, match="--encoding"):
        read_text(SAVED["Windows letters"], by="name")
    assert "Café" in read_text(SAVED["Windows letters"], by="name", encoding="cp1252").groups
    with pytest.raises(UsageError, match="--encoding"):
        read_text(PLAIN, encoding="klingon")


def test_blocks_do_not_show(read_text, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 20)
    rows = [f"9,48,{n}," + ('"a\nb\nc"' if n == 30 else "a") for n in range(1, 60)]
    events = read_text("\n".join(["lon,lat,n,k", *rows]), weight="n")
    assert events.pattern.weights.tolist() == list(range(1, 60))


def test_a_workbook(read):
    book = openpyxl.Workbook()
    book.active.append(["About these data"])
    sheet = book.create_sheet("Thefts")
    for row in [
        ["Thefts in 2024"],
        [],
        [None, "Lon", "Lat", "n", "when"],
        [None, 9.125, 48.5, 1.234, datetime(2024, 1, 2)],
        [],
        [None, "-0,5", "51,25", 2, datetime(2024, 3, 4, 12)],
    ]:
        sheet.append(row)
    book.save("in.xlsx")
    events = read("in.xlsx", weight="n", time="when", step="month")
    assert coordinates(events) == pytest.approx(np.array(POINTS))
    assert events.pattern.weights.tolist() == [1.234, 2] and events.counts.missing == 0
    assert events.pattern.axis.labels == ("2024-01-01", "2024-02-01", "2024-03-01")
    book.copy_worksheet(sheet).title = "Arson"
    book.save("in.xlsx")
    with pytest.raises(DataError, match=r"'Thefts', 'Arson'.*--layer"):
        read("in.xlsx")
    assert read("in.xlsx", layer="arson").counts.used == 2


def test_between_tabs_a_quote_may_be_plain_text(read_text):
    places = ['"Old mill, by the weir', '"Big" oak', 'pipe of 12"', '"said ""no"""']
    rows = "".join(f"{place}\t9\t48\n" for place in places)
    found = read_text(f"place\tlon\tlat\n{rows}", "in.tsv").table()["place"].tolist()
    assert found == [*places[:3], 'said "no"']
    assert read_text('lon\tlat\tk\n9\t48\t"two\nlines"\n9\t48\t"a\tb"', "in.tsv").counts.read == 2
    with pytest.raises(DataError, match=r"Line 2.*runs on"):
        read_text(f"place\tlon\tlat\n{places[0]}\t9\t48\nshort\n{places[2]}\t9\t48", "in.tsv")
