"""A released fleet's folder."""

from pathlib import Path

import pandas as pd
import pytest

from tests.support.released import RELEASED


@pytest.mark.parametrize(("out", "finished"), [("fleet", 2), ("fleet-unfinished", 1)])
def test_finished_homes_are_kept_and_the_tables_come_out_the_same(heatpilot, copy, out, finished):
    copy("0.1.0/starter", "0.2.0/homes", "0.2.0/fleet.toml", f"0.2.0/{out}")
    for name in "fleet.csv", "load.csv":
        Path(out, name).unlink(missing_ok=True)
    options = "--config fleet.toml --workers 1 --batch 1 --from ./starter"
    code, text, err = heatpilot(f"fleet homes --out {out} {options}")
    assert (code, "2 released" in text) == (0, True), err

    released = RELEASED / "0.2.0/fleet"
    for file in (f"h{home}/actor.onnx" for home in range(finished)):
        assert Path(out, file).read_bytes() == (released / file).read_bytes()
    tables = {"fleet.csv": slice(finished)} | ({"load.csv": slice(None)} if finished == 2 else {})
    for name, rows in tables.items():
        stored = pd.read_csv(released / name)
        pd.testing.assert_frame_equal(
            pd.read_csv(Path(out, name))[stored.columns][rows], stored[rows]
        )
