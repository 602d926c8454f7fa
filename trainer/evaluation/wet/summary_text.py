"""A wet home's saving in the owner's words, for the report and the terminal alike."""

from heatpilot.shared.tariff import Tariff
from heatpilot.trainer.evaluation.summary_text import NEGLIGIBLE_SAVING_PERCENT
from heatpilot.trainer.evaluation.wet.compare import WetComparison, WetContender

NAMES: dict[WetContender, str] = {
    "actor": "Actor",
    "alone": "Pump left alone",
    "rule": "Tuned rule",
    "as_set": "Pump on your curve",
}
# The label, the field of `WetScores`, and its decimals.
SCORE_ROWS = (
    ("Cost a week", "cost_per_week", 2),
    ("Electricity a week, kWh", "electricity_kwh_per_week", 0),
    ("Backup heater a week, kWh", "backup_kwh_per_week", 1),
    ("Mean room, degC", "mean_indoor_c", 1),
    ("Under the band, K h a week", "cold_kh_per_week", 2),
    ("Furthest under it, K", "coldest_k", 2),
    ("Over the band, K h a week", "hot_kh_per_week", 2),
    ("Tap heat missing, %", "missing_tap_percent", 2),
    ("Starts a day", "starts_per_day", 1),
)
_LEVER_NAMES = {
    "curve_shift": "a shift of its curve",
    "flow_temperature": "its flow temperature",
    "modulation": "its modulation",
    "power_cap": "a cap on its power",
    "sg_ready": "SG-Ready",
    "tank_c": "the tank's setpoint",
    "tank_charge": "one-time charges of the tank",
}


def money(percent: float, comparison: WetComparison) -> str:
    """That share of the season's bill."""
    currency = comparison.house.tariff.currency
    amount = f"{percent / 100 * comparison.season.bill:z,.0f}"
    return f"{amount} {currency}" if currency else amount


def verdict(comparison: WetComparison) -> str:
    season, wet = comparison.season, comparison.house.wet_home().wet
    levers = " and ".join(
        _LEVER_NAMES[lever.kind] for lever in (wet.output, wet.hot_water) if lever
    )
    outcome = "saves" if season.percent >= 0 else "costs more, by"
    sentence = (
        f"Through {levers}, a heating season {outcome} {money(abs(season.percent), comparison)} on "
        f"a bill of {money(100, comparison)} ({abs(season.percent):.1f} %), against the pump left "
        f"alone. The likely saving is {money(season.low_percent, comparison)} to "
        f"{money(season.high_percent, comparison)}."
    )
    if abs(season.percent) < NEGLIGIBLE_SAVING_PERCENT:
        return f"{sentence} That is negligible."
    return sentence


def sources(comparison: WetComparison) -> dict[str, float]:
    """Per cent of the bill, for those that the home has."""
    found, wet = comparison.season.sources, comparison.house.wet_home().wet
    shares = {"A lower mean temperature": found.lower_temperature, "Cheap hours": found.cheap_hours}
    if wet.tank:
        shares["Hot water"] = found.hot_water
    if wet.pv:
        shares["Your own PV"] = found.pv
    return shares


def reservations(comparison: WetComparison) -> list[str]:
    """What makes the figures less than the owner's own, or keeps them from being better."""
    house, scores = comparison.house, comparison.scores
    wet, sentences = house.wet_home().wet, []
    if not comparison.holds_comfort():
        sentences.append("The actor did not quite hold the comfort allowed here; see the table.")
    if house.tariff == Tariff():
        sentences.append("The house has no tariff. With fees and VAT, the per cent are fewer.")
    if wet.pv and not (house.tariff.export_per_kwh or house.tariff.export_spot_factor):
        sentences.append("The tariff has no export_per_kwh, so your own PV counts as free.")
    if wet.hot_water and wet.hygiene_days and wet.tank and not wet.tank.weekly_disinfection:
        sentences.append(
            "For hygiene, the tank is never set under neutral. If the pump heats it to 60 degC "
            "each week, say so with tank.weekly_disinfection, and hot water saves more."
        )
    if "as_set" in scores and (dearer := -comparison.saving_percent("as_set")) > 1:
        sentences.append(
            f"The pump left alone is on the cheapest curve that keeps you warm. On your own curve "
            f"it costs {dearer:.1f} % more than that, which the actor saves too."
        )
    return sentences
