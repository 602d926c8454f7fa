"""`heatpilot init`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Abort, Option, prompt

from heatpilot.shared.validation import UserError

_NEEDED = "--floor-area, --built or --yearly-heat-kwh, --emitter and --capacity-kw"
_QUESTIONS = {
    "floor_area": "Heated floor area, in m2",
    "yearly_heat_kwh": "Space heat in a year, in kWh of heat or gas (Enter if unknown)",
    "built": "Year it was built, or last insulated throughout",
    "emitter": "Heated by radiators, floor or air",
    "capacity_kw": "The pump's heat at full output, in kW",
    "timezone": "Time zone, such as Europe/Berlin (Enter for the gateway's)",
    "place": "Latitude and longitude, to fetch the weather (Enter for none)",
    "zone": "Bidding zone such as DE-LU, to fetch prices (Enter for none)",
    "fee": "Fees and taxes on each kWh before VAT, such as 0.15 (Enter for none)",
    "vat": "VAT, in per cent (Enter for none)",
    "lever": "The pump's lever: curve_shift (most), flow_temperature, power_cap or sg_ready",
    "tank_litres": "The hot water tank, in litres (Enter for none)",
    "pv_kw": "The PV's peak power, in kW (Enter for none)",
    "export": "What an exported kWh earns, such as 0.08 (Enter for nothing)",
}
_MUST_ANSWER = ("floor_area", "built", "emitter", "capacity_kw")


def _option(panel: str, sentence: str, metavar: str | None = None) -> Any:
    return Option(help=sentence, metavar=metavar, case_sensitive=False, rich_help_panel=panel)


_HOUSE, _WET, _LIVING = "The house", "The lever, hot water and PV", "Place, tariff and comfort"


def init(
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for house.toml and edge.toml.")
    ] = Path(),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace both files.")] = False,
    floor_area: Annotated[float | None, _option(_HOUSE, "That is heated.", "M2")] = None,
    built: Annotated[int | None, _option(_HOUSE, "Or last insulated throughout.", "YEAR")] = None,
    yearly_heat_kwh: Annotated[
        float | None, _option(_HOUSE, "Space heat, not electricity. Outranks --built.", "KWH")
    ] = None,
    degree_days: Annotated[
        float, _option(_HOUSE, "Of that year. The default is central Europe's.", "K_DAYS")
    ] = 2900,
    construction: Annotated[
        Literal["masonry", "timber"], _option(_HOUSE, "Of its walls.")
    ] = "masonry",
    emitter: Annotated[
        Literal["radiators", "floor", "air"] | None, _option(_HOUSE, "What gives off the heat.")
    ] = None,
    capacity_kw: Annotated[
        float | None, _option(_HOUSE, "The pump's heat at full output.", "KW")
    ] = None,
    min_modulation: Annotated[
        float | None, _option(_HOUSE, "The least that it runs at, 0 to 1.", "SHARE")
    ] = None,
    place: Annotated[
        str | None, _option(_LIVING, "The agent fetches its weather.", "LAT,LON")
    ] = None,
    timezone: Annotated[str | None, _option(_LIVING, "Such as Europe/Berlin.", "NAME")] = None,
    zone: Annotated[
        str | None, _option(_LIVING, "The agent fetches its prices: DE-LU, AT, SE3...", "NAME")
    ] = None,
    fee: Annotated[
        float | None, _option(_LIVING, "On each kWh, over the spot price and before VAT.", "PRICE")
    ] = None,
    vat: Annotated[float | None, _option(_LIVING, "Such as 19.", "PERCENT")] = None,
    room_c: Annotated[float, _option(_LIVING, "The least that the room may be.", "DEGC")] = 20,
    night_c: Annotated[
        float | None, _option(_LIVING, "A lower limit from 23:00 to 06:00.", "DEGC")
    ] = None,
    lever: Annotated[
        Literal["curve_shift", "flow_temperature", "power_cap", "sg_ready", "modulation"] | None,
        _option(_WET, "What the pump takes. Any other option here implies curve_shift."),
    ] = None,
    design_flow_c: Annotated[
        float | None, _option(_WET, "What its curve gives at -10 degC outdoors.", "DEGC")
    ] = None,
    tank_litres: Annotated[float | None, _option(_WET, "Of the hot water tank.", "LITRES")] = None,
    people: Annotated[int, _option(_WET, "Who use hot water.", "N")] = 3,
    pv_kw: Annotated[float | None, _option(_WET, "The PV's peak power.", "KW")] = None,
    export: Annotated[
        float | None, _option(_LIVING, "What an exported kWh earns.", "PRICE")
    ] = None,
    currency: Annotated[str | None, _option(_LIVING, "Such as EUR.", "CODE")] = None,
) -> None:
    """Write a house file and the agent's settings from what you know. It asks for what it needs.

    Example: heatpilot init --floor-area 140 --built 1998 --emitter radiators --capacity-kw 8
    """
    given = {name: value for name, value in locals().items() if name not in ("out", "overwrite")}

    from heatpilot.trainer.cli.console import show
    from heatpilot.trainer.identify import house_toml
    from heatpilot.trainer.identify.rules_of_thumb import (
        HomeFacts,
        agent_toml,
        estimated_house_toml,
    )

    if out.suffix.lower() == ".toml":
        raise UserError(f"{out}: --out is the folder in which house.toml and edge.toml are written")
    house, agent = out / "house.toml", out / "edge.toml"
    house_toml.require_room((house, agent), overwrite)
    if _lacking(given):
        _ask(given)
    facts = HomeFacts.of(given)
    text = estimated_house_toml(facts)
    house_toml.read_back(text, "these figures give no plausible house")
    house_toml.write_texts({house: text, agent: agent_toml(facts)})
    show(f"The house loses about {facts.loss_w_per_k:.0f} W/K. That is only an estimate.")
    for caveat in facts.caveats:
        show(caveat)
    show(f"House: {house}\nAgent: {agent}")
    series = ""
    if facts.place and facts.zone:
        place = ",".join(map(str, facts.place))
        show(f"Next:  heatpilot data --place={place} --zone {facts.zone} --out {out}")
        series = f" --weather {out / 'weather.json'} --prices {out / 'prices.json'}"
    show(f"Next:  heatpilot transfer --building {house}{series} --out {out / 'run'}")


def _lacking(given: dict[str, Any]) -> list[str]:
    """The needed answers that are missing. The yearly heat stands in for the year."""
    spared = "built" if given["yearly_heat_kwh"] else None
    return [name for name in _MUST_ANSWER if given[name] is None and name != spared]


def _ask(given: dict[str, Any]) -> None:
    """Asks each question until its answer is sound. Past the needed ones, the input may end."""
    from heatpilot.trainer.cli.console import note
    from heatpilot.trainer.identify.rules_of_thumb import HomeFacts

    for name, question in _QUESTIONS.items():
        is_known = given["built"] or given["yearly_heat_kwh"]
        while given[name] is None and not (is_known and name in ("built", "yearly_heat_kwh")):
            try:
                text = prompt(question, "", show_default=False, err=True).strip()
            except Abort as stop:
                if not isinstance(stop.__context__, EOFError):
                    raise
                if _lacking(given):
                    raise UserError(f"no answer came; give {_NEEDED}") from None
                return
            if not text and name not in _MUST_ANSWER:
                break
            try:
                given[name] = HomeFacts.answer(name, text)
            except UserError as error:
                note(str(error))
