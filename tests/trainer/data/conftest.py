import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    def write(lines, name="series.csv"):
        path = tmp_path / name
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return write


@pytest.fixture
def epw_lines():
    """A typical year, whose temperature tells the day of the year, with sun from 11 to 13."""

    def lines(utc_offset_h=1, days=365):
        starts = pd.date_range("2021-01-01", periods=24 * days, freq="h")
        outdoor_c = 10 - 10 * np.cos(2 * np.pi * starts.day_of_year / 365)
        return [
            f"LOCATION,Town,,DEU,TMY,1,50.0,10.0,{utc_offset_h},100",
            "COMMENTS 1,none",
            "DATA PERIODS,1,1,Data,Sunday, 1/ 1,12/31",
            *(
                f"{1990 + t.month},{t.month},{t.day},{t.hour + 1},0,?,{c:.2f},0,50,99000,0,0,300,"
                f"{400 * (t.hour in (11, 12))},0,0"
                for t, c in zip(starts, outdoor_c, strict=True)
            ),
        ]

    return lines
