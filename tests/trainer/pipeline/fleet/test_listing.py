import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heatpilot.shared.topics import SITE_PATTERN
from heatpilot.shared.validation import UserError
from heatpilot.trainer.pipeline.fleet.houses import contents_of, fit_house, house_of
from heatpilot.trainer.pipeline.fleet.listing import list_homes, site_of
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from tests.support.fleet import write_example
from tests.support.logs import simulated_log, write_wide

HEADER = "name,heat_loss_w_per_k,thermal_mass_kwh_per_k,capacity_kw,fee_per_kwh"


@pytest.fixture
def listed(tmp_path):
    def read(text):
        (tmp_path / "homes.csv").write_text(text)
        return list_homes(tmp_path / "homes.csv")[0]

    return read


@given(st.text(max_size=100))
def test_any_name_gives_a_site_that_is_a_plain_folder(name):
    assert re.fullmatch(SITE_PATTERN, site_of(name))


def test_names_stay_recognisable_and_apart():
    names = "Müller 3", "home_18", "../up", "дом 1", "сад 1"
    assert list(map(site_of, names[:3])) == ["Muller-3", "home_18", "up"]
    assert site_of(names[3]) != site_of(names[4])


def test_a_spreadsheets_table_gives_the_same_houses_as_a_clean_one(listed):
    clean = listed(f"{HEADER}\na,190,18.5,9,0.15\nb,120,7,6,\n")
    saved = listed(
        "\ufeffOur homes\n\nNAME;Street;Heat loss (W/K);Thermal mass [kWh/K];Capacity kW;Fee/kWh\n"
        "a;Main St;190;18,5;9;0,15\n;;;;;\nb;;120;7;6;\n"
    )
    assert list(saved) == ["a", "b"]
    for site in saved:
        assert house_of(saved[site], None).house == house_of(clean[site], None).house
    assert house_of(saved["a"], None).house.tariff.fee_per_kwh == 0.15


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,lots,18,9,", "line 3: heat_loss_w_per_k is 'lots'"),
        ("b,190,18,5,9,0.1", "line 3: more values than the header"),
        ("b,190,18,9,\nB,190,18,9,", "line 4: are all named b"),
    ],
)
def test_a_bad_row_spoils_only_itself(listed, row, cause):
    homes = listed(f"{HEADER}\na,190,18,9,\n{row}\nc,190,18,9,\n")
    assert cause in homes["b"].problem
    assert homes["a"].cells == homes["c"].cells
    assert not homes["a"].problem


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,indoor_c\n2025-01-01,20\n", "not a table of homes"),
        ("name,file,fee_per_kw\na,a.toml,1\n", "call it fee_per_kwh"),
        ("name,file,capacity\na,a.toml,1\n", "call it capacity_kw"),
        ("name,file,cop,COP\na,a.toml,1,2\n", "cop twice"),
        ("name,file\n", "holds no homes"),
    ],
)
def test_a_table_that_would_mislead_is_refused(listed, text, cause):
    with pytest.raises(UserError, match=cause):
        listed(text)


HOMES = "a,190,18,9,0.1\nb,120,7.5,6,0.2\n"


@pytest.mark.parametrize(
    "row",
    [
        "Total,310,25.5,15,",
        "Average (2 homes),155,12.75,7.5,0.15",
        "Gesamtergebnis,310,25.5,15,0.3",
        "Max:,190,18,9,0.2",
        "Figures from the survey of 2024,,,,",
        "Source: our survey, and the owners",
    ],
)
def test_a_sum_or_note_under_the_table_is_left_out_with_a_word(listed, tmp_path, row):
    assert list(listed(f"{HEADER}\n{HOMES}\n{row}\n")) == ["a", "b"]
    assert row.split(",")[0] in list_homes(tmp_path / "homes.csv")[1][-1]


@pytest.mark.parametrize(
    ("rows", "doubted"),
    [
        ("Yhteensä,310,25.5,15,", ["Yhteensa"]),
        (",155,12.75,7.5,", ["line-4"]),
        (
            "Ost,310,25.5,15,\nc,90,5,4,\nd,80,5,4,\nWest,170,10,8,\nAlle,480,35.5,23,",
            ["Ost", "West", "Alle"],
        ),
        ("Max Meier,155,12.75,7.5,\nSummer Lane,310,18,9,", []),
    ],
)
def test_a_row_that_may_be_a_sum_fails_and_a_home_that_only_resembles_one_does_not(
    listed, rows, doubted
):
    homes = listed(f"{HEADER}\n{HOMES}{rows}\n")
    assert len(homes) == 2 + len(rows.splitlines())
    assert [site for site, entry in homes.items() if entry.problem] == doubted


def test_a_note_under_a_column_of_files_is_no_home_but_a_missing_file_is(listed):
    assert list(listed(f"file\na.toml\nb.csv\nExported on Monday {'x' * 300}\n")) == ["a", "b"]


def test_cells_outrank_a_house_file_and_the_house_that_rows_are_like(listed, tmp_path):
    example = read_house(write_example(tmp_path / "usual.toml"))
    homes = listed(
        "file,heat_loss_w_per_k,thermal_mass_kwh_per_k,min_modulation,vat_percent,lower_c,upper_c,"
        "timezone\nusual.toml,,,0.3,7,21,24,UTC\n,100,10,0.3,7,21,24,UTC\n"
    )
    assert list(homes) == ["usual", "line-3"]
    for entry in homes.values():
        house = house_of(entry, example).house
        assert house.heat_pump == example.heat_pump.model_copy(update={"min_modulation": 0.3})
        assert (house.tariff.fee_per_kwh, house.tariff.vat_percent) == (0.15, 7)
        assert (house.schedule.lower_c, house.schedule.periods, house.timezone) == (21, (), "UTC")
        assert (house.dynamics == example.dynamics) == (entry.file is not None)


def test_a_log_is_fitted_with_its_rows_choices(listed, tmp_path):
    log = simulated_log(21).rename(columns={"indoor_temperature": "x1"})
    write_wide(tmp_path / "log.csv", log.assign(x2=log.x1 + 1))
    homes = listed("site,log,indoor,capacity_kw\ntold,log.csv,x1,8\nuntold,log.csv,,8\n")
    like = read_house(EXAMPLE_HOUSE)
    house = fit_house(homes["told"], like, contents_of(homes["told"])).house
    assert house.dynamics.time_constants_h()[0] == pytest.approx(40, rel=0.15)
    assert (house.heat_pump.freezing_capacity_kw, house.tariff) == (8, like.tariff)
    with pytest.raises(
        UserError, match=f"(?s)^{re.escape(str(tmp_path))}/log.csv.*the table's column indoor"
    ):
        fit_house(homes["untold"], like, contents_of(homes["untold"]))


def test_a_log_takes_the_cop_of_the_like_house_even_where_that_is_the_default(listed, tmp_path):
    write_wide(tmp_path / "log.csv", simulated_log(14))
    like = read_house(EXAMPLE_HOUSE).model_copy(update={"heat_pump": HeatPump(capacity_kw=8)})
    (entry,) = listed("site,log\nhome,log.csv\n").values()
    house = fit_house(entry, like, contents_of(entry)).house
    assert (house.heat_pump.cop, house.costs_are_relative) == (like.heat_pump.cop, False)
