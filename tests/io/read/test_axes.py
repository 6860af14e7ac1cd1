"""Times and depths. Days count from 1970; 19,723 is 1 January 2024."""

import numpy as np
import pandas as pd
import pytest

from spintens.errors import DataError, UsageError
from spintens.io.read import Counts


@pytest.fixture
def timed(read):
    return lambda times, **options: read(np.ones((len(times), 2)), time=times, **options)


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-01-02", "2024-03-31"],
        ["2024/1/2", " 2024/03/31 "],
        ["02/01/2024", "31/03/2024"],
        ["1/2/24", "3/31/24"],
        ["2.1.2024", "31. 3. 2024"],
        ["2 Jan 2024", "March 31, 2024"],
        ["02-Jan-24", "31-Mar-24"],
        ["2024年1月2日", "2024-03-31T00:00:00Z"],
        ["20240102", "20240331"],
        [20240102, 20240331],
        np.array(["2024-01-02", "2024-03-31"], "M8[D]"),
        pd.to_datetime(["2024-01-02", "2024-03-31"]).tz_localize("Asia/Tokyo"),
    ],
)
def test_dates_sit_at_midday(timed, dates):
    pattern = timed(dates, step="month").pattern
    assert pattern.z.tolist() == [19_724.5, 19_813.5]
    assert pattern.axis.edges.tolist() == [19_724, 19_754, 19_783, 19_814]
    assert pattern.axis.labels == ("2024-01-01", "2024-02-01", "2024-03-01")
    assert (pattern.axis.unit, pattern.axis.resolution) == ("d", 1)


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-13 18:30:01", "2024-01-13 00:15:00"],
        ["2024-01-13T18:30:01.25+09:00", "2024-01-13T00:15Z"],
        ["2024-01-13T18:30:01.250-05:00", "2024-01-13T00:15:00Z"],
        ["2024-01-13 06:30:01 PM", "2024-01-13 12:15:00 AM"],
        ["01/13/2024 06:30:01 PM", "1/13/2024 12:15 am"],
        ["13.01.2024, 18:30:01", "13.01.2024 0:15 CET"],
        ["Sat, 13 Jan 2024 18:30:01 -0500", "Sat Jan 13 00:15:00 2024"],
    ],
)
def test_times_are_as_the_clock_showed_them(timed, times):
    assert timed(times).pattern.z - 19_735 == pytest.approx([18.5 / 24, 0.25 / 24], abs=3e-5)


def test_an_order_that_the_dates_do_not_settle(timed):
    dates = ["01/02/2024", "03/02/2024"]
    with pytest.raises(DataError, match=r"'01/02/2024'.*--date-order dmy.*--date-order mdy"):
        timed(dates)
    assert np.ptp(timed(dates, date_order="dmy").pattern.z) == 2
    assert np.ptp(timed(dates, date_order="mdy").pattern.z) == 60
    with pytest.raises(DataError, match="ymd"):
        timed(["24-01-15", "24-02-16"])


@pytest.mark.parametrize("bad", ["2024-02-30", "soon", "3 March", "14:30", "2024-01-01 25:61"])
def test_a_time_that_is_none_names_its_row(timed, bad):
    with pytest.raises(DataError, match="Row 3"):
        timed(["2024-01-01", "2024-01-02", bad])


def test_empty_times_are_missing_and_those_beyond_the_period_outside(timed):
    dates = ["2023-12-31", "2024-01-01", "2024-12-31", "2025-01-01", "", None, "n/a"]
    for period in "2024-01-01,2024-12-31", "2024-01-01,2025-01-01", "2024,2024", "2024-01,2024-12":
        events = timed(dates, period=period, step="month")
        assert events.counts == Counts(read=7, used=2, outside=2, missing=3)
        assert (len(events.pattern.axis.labels), events.pattern.axis.length) == (12, 366)
    with pytest.raises(DataError, match="2023-12-31 to 2025-01-01"):
        timed(dates, period="2010,2011")


@pytest.mark.parametrize(
    ("end", "step", "first", "count"),
    [
        ("2024-01-20", None, "2024-01-03", 18),
        ("2024-06-30", None, "2024-01-01", 26),
        ("2027-12-31", None, "2024-01-01", 48),
        ("2040-01-01", None, "2024-01-01", 17),
        ("2024-12-31", "quarter", "2024-01-01", 4),
        ("2024-01-31", "10", "2024-01-03", 3),
        ("2024-01-03 17:20", "6h", "2024-01-03T00:00", 3),
    ],
)
def test_steps(timed, end, step, first, count):
    pattern = timed(["2024-01-03", end], step=step).pattern
    assert (pattern.axis.labels[0], len(pattern.axis.labels)) == (first, count)
    assert (np.diff(pattern.axis.edges) > 0).all() and len(pattern) == 2


def test_monthly_records_sit_in_the_middle_of_their_months(timed):
    pattern = timed(["2024-01", "2024-02", "2024-03"]).pattern
    assert (pattern.z - pattern.axis.edges[:-1]).tolist() == [15, 15, 15]
    assert pattern.axis.end == 19_814 and pattern.axis.resolution > 30


def test_cycles(timed):
    year = timed(["2023-03-01", "2024-03-01", "2020-12-31"], cycle="year").pattern
    assert year.z.tolist() == pytest.approx([59.75, 59.75, 364.75])
    assert year.axis.cyclic and year.axis.labels[::11] == ("Jan", "Dec")
    week = timed(["2024-01-01", "2024-01-14"], cycle="week").pattern
    assert (week.z.tolist(), week.axis.labels[-1]) == ([0.5, 6.5], "Sun")
    day = timed(["23:00", "6:00 AM"], cycle="day").pattern
    assert (day.z * 24).tolist() == pytest.approx([23.5, 6.5]) and day.axis.labels[7] == "07:00"


def test_numbers(timed):
    years = timed([2008, 2010], period="2007,2010").pattern
    assert (years.z.tolist(), years.axis.labels) == (
        [2008.5, 2010.5],
        ("2007", "2008", "2009", "2010"),
    )
    plain = timed([0.123456, 0.7, 1.5], period=(0, 1), step=0.25)
    assert plain.pattern.axis.edges.tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert (plain.pattern.z.tolist(), plain.counts.outside) == ([0.123456, 0.7], 1)


@pytest.mark.parametrize(
    ("times", "options", "remedy"),
    [
        (["1900-01-02", "2024-01-02"], {"step": "day"}, "5,000.*--step month"),
        ([0.5, 1.5], {"step": 1e-12}, "5,000.*--step 0.0002"),
        (["2024-01-02"], {"step": "hour"}, "recorded to the day"),
        (["2024-01-02"], {"cycle": "day"}, "recorded to the day"),
        (["2024-01-02"], {"step": "fortnight"}, "month"),
        (["2024-01-02"], {"cycle": "week", "step": "month"}, "shorter"),
        (["2024-01-02"], {"period": "2025,2023"}, "after"),
        (["2024-01-02"], {"period": "2024"}, "comma"),
        (["2024-01-02"], {"date_order": "dym"}, "dmy"),
        (["14:30"], {}, "--cycle day"),
        ([1, 2], {"step": "month"}, "needs dates"),
        ([1, 2], {"cycle": "year"}, "needs dates"),
    ],
)
def test_options_that_do_not_suit_the_times(timed, times, options, remedy):
    with pytest.raises(UsageError, match=remedy):
        timed(times, **options)


@pytest.mark.parametrize(
    ("field", "options"),
    [
        ("depth_km", {"z_range": "0,100", "z_step": 50}),
        ("Depth (km)", {"z_range": "0,100000m", "z_step": "50km"}),
        ("depth", {"z_range": (0, 100), "z_step": 50, "z_unit": "km"}),
        ("depth", {"z_range": "0,100km", "z_step": "50km"}),
    ],
)
def test_depths_are_metres(read_text, field, options):
    events = read_text(f"lon,lat,{field}\n9,48,10\n9,48,100\n9,48,101", z_field=field, **options)
    axis = events.pattern.axis
    assert (events.pattern.z.tolist(), events.counts.outside) == ([10_000, 100_000], 1)
    assert (axis.edges.tolist(), axis.labels) == ([0, 50_000, 100_000], ("0 km", "50 km"))
    assert axis.resolution == 1000


def test_the_unit_of_depth_is_never_guessed_in_silence(read_text):
    with pytest.raises(UsageError, match="--z-unit"):
        read_text("lon,lat,depth\n9,48,10", z_field="depth")
    metres = {"content": "x,y,depth\n5e5,1,-12\n5e5,1,95", "src_crs": 32632, "z_field": "depth"}
    events = read_text(**metres)
    assert "taken to be in m" in events.notes[0]
    assert (events.pattern.axis.start, events.pattern.axis.end) == (-20, 100)
    with pytest.raises(UsageError, match="--z-unit"):
        read_text(**metres, z_step="1km")


def days(start, end, n=None, seed=0):
    """Twenty events on every day, or else n at random."""
    every = np.arange(np.datetime64(start), np.datetime64(end))
    return np.repeat(every, 20) if n is None else np.random.default_rng(seed).choice(every, n)


def seasons(years, end="07-01"):
    return np.concatenate([days(f"{year}-03-01", f"{year}-{end}", 80, year) for year in years])


@pytest.mark.parametrize(
    ("odd", "rows"),
    [(["1970-01-01"], 1), (["1900-01-01"], 150), (["1899-12-30", "1970-01-01", "9999-12-31"], 1)],
)
def test_far_off_dates_are_missing(timed, odd, rows):
    dates = np.append(days("1995-01-01", "2025-01-01", 900), np.array(odd * rows, "M8[D]"))
    events = timed(dates)
    assert (events.counts.missing, len(events.pattern.axis.labels)) == (len(odd) * rows, 30)
    assert all(word in events.notes[0] for word in [*odd, "--period"])
    assert timed(dates, period="1800,2024").counts.missing == 0


def test_far_off_years_and_depths_are_missing(timed, read):
    years = timed([0, *np.repeat([2020, 2021, 2022], 30), 9999])
    assert (years.pattern.axis.labels, years.counts.missing) == (("2020", "2021", "2022"), 2)
    depths = read(np.ones((91, 2)), z_field=[-9999, *range(0, 630, 7)])
    assert (depths.pattern.axis.start, depths.counts.missing) == (0, 1)
    assert "-9999. --z-range" in depths.notes[0]
    assert read(np.ones((91, 2)), z_field=[7.5, *[3] * 90]).counts.used == 91


@pytest.mark.parametrize(
    "times",
    [
        np.append(days("1900-01-01", "2010-01-01", 12), days("2010-01-01", "2020-01-01", 900)),
        np.append(days("2020-01-01", "2020-01-02", 1), days("2020-06-01", "2020-06-20")),
        np.repeat([1950, 2019, 2020, 2021], 50),
        [1970, 2020, 2021, 2022],
    ],
    ids=["sparse start", "foreshock", "old survey", "few"],
)
def test_early_events_that_are_no_placeholders_stay(timed, times):
    assert timed(times).counts.used == len(times)


def test_a_row_outside_the_window_does_not_set_the_period(read):
    events = read([[9, 9], [1, 1], [2, 2]], (0, 0, 5, 5), time=[2015, 2020, 2021])
    assert events.pattern.axis.labels == ("2020", "2021")


@pytest.mark.parametrize("months", [[202311, 202312, 202401], ["202311", "202312", "202401"]])
def test_year_and_month_in_one_number(timed, months):
    assert timed(months).pattern.axis.labels == ("2023-11-01", "2023-12-01", "2024-01-01")
    assert timed(months, period="202311,202312").counts.used == 2


@pytest.mark.parametrize("dates", [["3/31/68", "3/31/20"], ["31-Mar-68", "31-Mar-20"]])
def test_two_digits_are_no_year_to_come(timed, dates):
    assert timed(dates).pattern.axis.labels[::52] == ("1968-01-01", "2020-01-01")


@pytest.mark.parametrize(
    "clocks",
    [
        ["0005", "0930", "2400"],
        [5, 930, 2400],
        [0, 9, 24],
        ["0:05", "9:30", "24:00"],
        ["00:05:00", "09:30:00", "1900-01-01"],
        ["0:05:00", "9:30:00", "1 day, 0:00:00"],
    ],
)
def test_times_of_day(timed, clocks):
    pattern = timed(clocks, cycle="day").pattern
    assert (pattern.z * 24 // 1).tolist() == [0, 9, 0]
    assert (len(pattern.axis.labels), pattern.axis.turns) == (24, None)


def test_numbers_that_are_no_times_of_day(timed):
    with pytest.raises(DataError, match="Row 21"):
        timed([930] * 20 + [1275], cycle="day")
    with pytest.raises(UsageError, match="needs dates"):
        timed([2010, 2020], cycle="day")


def test_a_range_of_dates_counts_at_its_middle(timed):
    dates = ["2024-01-01/2024-01-03", "2024-01-01/02", "2024-01-01/01-07", "2024-01-09", ""]
    assert (timed(dates).pattern.z - 19_723).tolist() == [1.5, 0.5, 3.5, 8.5]
    times = ["2024-01-01T10:00:00/2024-01-01T14:00:00", "2024-01-01T01:00:00"]
    assert (timed(times).pattern.z - 19_723) * 24 == pytest.approx([12.5, 1.5])
    with pytest.raises(DataError, match="Row 2"):
        timed(["2024-01-01", "2024-01-01/2024-13-01"])


@pytest.mark.parametrize(
    ("fields", "day"),
    [
        ("year,month", 0),
        ("Year, name", 0),
        ("year,month,day", 12),
        ("year,name,day,clock", 12 + 9.5 / 24),
        ("date,clock", 12 + 9.5 / 24),
        ("date,hhmm", 12 + 9.5 / 24),
        ("when, exactly", 12),
    ],
)
def test_a_time_in_several_fields(read_text, fields, day):
    text = (
        'lon,lat,year,month,name,day,date,clock,hhmm,"when, exactly"\n'
        "9,48,2024.0,1,Jan,13,13/01/2024,09:30,930,2024-01-13\n9,48,2024,,,,,,,"
    )
    events = read_text(text, time=fields)
    assert events.counts == Counts(2, 1, 0, 1)
    shift = events.pattern.axis.resolution / 2
    assert events.pattern.z - 19_723 - shift == pytest.approx([day], abs=1e-6)


def test_a_fault_in_several_fields_names_them(read_text):
    with pytest.raises(DataError, match=r"Row 2 .* '2024' in 'y', '13' in 'm'"):
        read_text("lon,lat,y,m\n9,48,2024,1\n9,48,2024,13", time="y,m")
    with pytest.raises(DataError, match=r"Row 1 .* time of day"):
        read_text("lon,lat,d,t\n9,48,2024-01-01,2024-01-02", time="d,t")


def test_rows_that_were_filtered_out_tell_the_order_of_dates(read_text):
    text = "lon,lat,k,day\n9,48,1,02/01/2024\n9,48,2,13/01/2024"
    assert read_text(text, time="day", where="k = 1").pattern.z.tolist() == [19_724.5]


@pytest.mark.parametrize(
    ("dates", "options", "turns"),
    [
        (days("2023-01-01", "2024-07-01"), {}, [2] * 6 + [1] * 6),
        (days("2023-01-01", "2024-07-01", 150), {}, [2] * 6 + [1] * 6),
        (days("2023-03-01", "2023-04-16"), {}, [0, 0, 1, 0.5] + [0] * 8),
        (days("2020-01-01", "2023-01-01", 60), {}, [3] * 12),
        (days("2020-07-15", "2023-07-15", 200), {}, [3] * 12),
        (seasons(range(2010, 2015)), {}, [5] * 12),
        (days("2023-02-01", "2023-03-01", 9), {"period": "2023-01,2024-02"}, [2, 2] + [1] * 10),
        (days("2024-01-01", "2024-01-11"), {"cycle": "week"}, [2, 2, 2, 1, 1, 1, 1]),
    ],
)
def test_how_often_each_step_of_a_cycle_was_observed(timed, dates, options, turns):
    axis = timed(dates, **{"cycle": "year"} | options).pattern.axis
    assert axis.turns.tolist() == turns
    assert axis.partial == {step for step, count in enumerate(turns) if count < 1}


@pytest.mark.parametrize(
    ("times", "options", "partial"),
    [
        (days("2023-01-10", "2023-04-20"), {"step": "month"}, {0, 3}),
        (days("2023-01-01", "2023-05-01"), {"step": "month"}, set()),
        (days("2020-01-01", "2023-01-01", 60), {"step": "year"}, set()),
        (seasons(range(2010, 2015)), {"step": "year"}, set()),
        (np.append(seasons(range(2010, 2015)), seasons([2015], "04-15")), {"step": "year"}, {5}),
        (["2023-02-02"], {"step": "month", "period": "2023-01-01,2023-03-30"}, {2}),
        (np.repeat(np.arange(1990, 2023), 9), {"step": 10}, {3}),
        (np.repeat(np.arange(1990, 2020), 9), {"step": 10}, set()),
    ],
)
def test_steps_that_were_observed_in_part(timed, times, options, partial):
    assert timed(times, **options).pattern.axis.partial == partial


def test_an_evening_beside_a_date_is_no_year(read_text):
    events = read_text("lon,lat,d,t\n9,48,2024-01-01,2000", time="d,t")
    assert (events.pattern.z - 19_723) * 24 == pytest.approx([20.5])
