"""A season's saving in the owner's words, for the report and the terminal alike."""

from heatpilot.shared.tariff import Tariff
from heatpilot.trainer.evaluation.results import Baseline, Saving, SeasonSaving
from heatpilot.trainer.sim.heat_pump import IDEAL_HEATER
from heatpilot.trainer.sim.house import House

NEGLIGIBLE_SAVING_PERCENT = 1.0
BASELINE_NAMES: dict[Baseline, str] = {"thermostat": "tuned thermostat", "curve": "heating curve"}

_MOST_OF_A_SEASON_WEEKS = 20


def has_money(house: House) -> bool:
    return not (house.costs_are_relative or house.heat_pump == IDEAL_HEATER)


def is_negligible(saving: Saving) -> bool:
    return abs(saving.percent) < NEGLIGIBLE_SAVING_PERCENT


def amount(percent: float, saving: Saving, house: House) -> str:
    """A share of the bill as text: in money, where the house has it."""
    if not has_money(house):
        return f"{percent:z.1f} %"
    decimals = 0 if saving.bill >= 100 else 2
    return f"{percent / 100 * saving.bill:z,.{decimals}f}"


def verdict(rival: Baseline, saving: Saving, house: House) -> str:
    figure = amount(abs(saving.percent), saving, house)
    if has_money(house):
        figure += f" on a bill of {amount(100, saving, house)} ({abs(saving.percent):.1f} %)"
    low, high = (
        amount(abs(end), saving, house) for end in (saving.low_percent, saving.high_percent)
    )
    if saving.low_percent >= 0:
        likely = f"The likely saving is {low} to {high}."
    elif saving.high_percent <= 0:
        likely = f"It is likely to cost {high} to {low} more."
    else:
        likely = f"It may cost anything from {low} more to {high} less."
    outcome = f"saves {figure}" if saving.percent >= 0 else f"costs more, by {figure}"
    negligible = " That is negligible." if is_negligible(saving) else ""
    return f"Against a {BASELINE_NAMES[rival]}, a season {outcome}. {likely}{negligible}"


def comfort_sentence(season: SeasonSaving) -> str:
    ours, theirs = season.comfort, season.against
    rooms = " and ".join(
        f"{saving.comfort.mean_room_c:.1f} with the {BASELINE_NAMES[rival]}"
        for rival, saving in theirs.items()
    )
    fall = f"falls at most {ours.coldest_k:.1f} K under" if ours.coldest_k >= 0.05 else "keeps to"
    if_off, coldest_k = "", season.coldest_in_any_house_k
    if coldest_k > ours.coldest_k + 0.05:
        if_off = f", but may fall {coldest_k:.1f} K if the house file is off"
    return (
        f"The room averages {ours.mean_room_c:.1f} degC, against {rooms}. "
        f"It {fall} your lower limit{if_off}."
    )


def reservations(season: SeasonSaving, house: House) -> list[str]:
    """What makes the figures less than the owner's own."""
    holds = {
        "The house file does not know the electricity in kWh, so there is no figure in money.": (
            not has_money(house)
        ),
        "The house has no tariff. With fees and VAT, the saving in per cent is much smaller.": (
            house.tariff == Tariff()
        ),
        "The house has no low_flow_saving, so bursts of heat look too cheap.": (
            not house.heat_pump.low_flow_saving and house.heat_pump != IDEAL_HEATER
        ),
        f"The files cover {season.known_weeks:.0f} weeks. The rest of the season is taken to be "
        "like them.": season.known_weeks < _MOST_OF_A_SEASON_WEEKS,
    }
    return [sentence for sentence, applies in holds.items() if applies]
