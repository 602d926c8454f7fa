"""A radiator home in EnergyPlus, with an air-to-water pump and a stratified tank.

The figures are ours. Conduction, sun, the water loop and the tank's layers are EnergyPlus's. The
tank is heated by an element that stands in for the pump's coil; the caller prices that heat.
"""

from collections import defaultdict
from datetime import date
from itertools import pairwise

import numpy as np

LENGTH_M, DEPTH_M, HEIGHT_M = 10.0, 7.0, 5.2
TANK_M3, TANK_HEIGHT_M, TANK_NODES, COIL_W = 0.25, 1.5, 6, 5000
PEAK_DRAW_M3_S, MAINS_C = 2e-4, 10
_WATER_M3_S = 3.5e-4
_RADIATOR, _PUMP = "ZoneHVAC:Baseboard:Convective:Water", "HeatPump:PlantLoop:EIR:Heating"


def cop(flow_c, outdoor_c):
    """Another law than the trainer's: a data sheet's 4.4 at A7/W35, and rates for each kelvin."""
    return 4.4 * np.exp(-0.023 * (flow_c - 35) + 0.026 * (outdoor_c - 7))


class _Model(defaultdict):
    def add(self, kind: str, name: str, **fields) -> None:
        self[kind][name] = fields


def model(first: date, last: date) -> dict:
    """As epJSON. The schedules "flow", "tank" and "draw" are set from outside."""
    house = _Model(dict)
    house.add("Building", "home", solar_distribution="FullExterior")
    house.add("Timestep", "step", number_of_timesteps_per_hour=12)
    period = {"begin_month": first.month, "begin_day_of_month": first.day}
    house.add("RunPeriod", "run", **period, end_month=last.month, end_day_of_month=last.day)
    schedules = {"on": 1, "flow": 32, "valves": 40, "tank": 50, "draw": 0, "cellar": 18}
    for name, value in (schedules | {"mains": MAINS_C}).items():
        house.add("Schedule:Constant", name, hourly_value=value)
    for part in _envelope, _radiators, _water_loop, _tank:
        part(house)
    return house


def _envelope(house: _Model) -> None:
    house.add(
        "GlobalGeometryRules",
        "rules",
        starting_vertex_position="UpperLeftCorner",
        vertex_entry_direction="Counterclockwise",
        coordinate_system="World",
    )
    soil = {f"{month}_ground_temperature": 11 for month in ("january", "february", "march")}
    house.add("Site:GroundTemperature:BuildingSurface", "soil", **soil)
    materials = {"block": (0.175, 0.6, 1400), "wool": (0.12, 0.038, 35), "slab": (0.14, 1.7, 2200)}
    for name, (thickness_m, conductivity, density) in materials.items():
        figures = {"thickness": thickness_m, "conductivity": conductivity, "density": density}
        house.add("Material", name, roughness="Rough", specific_heat=900, **figures)
    house.add(
        "WindowMaterial:SimpleGlazingSystem",
        "glass",
        u_factor=1.3,
        solar_heat_gain_coefficient=0.55,
    )
    house.add("Construction", "wall", outside_layer="wool", layer_2="block")
    house.add("Construction", "deck", outside_layer="wool", layer_2="slab")
    house.add("Construction", "partition", outside_layer="block")
    house.add("Construction", "window", outside_layer="glass")
    house.add("Zone", "room")

    plan = [(0, 0), (LENGTH_M, 0), (LENGTH_M, DEPTH_M), (0, DEPTH_M)]
    surfaces = {
        f"wall {k}": ("Wall", "wall", [(*a, HEIGHT_M), (*a, 0), (*b, 0), (*b, HEIGHT_M)])
        for k, (a, b) in enumerate(pairwise([*plan, plan[0]]))
    }
    surfaces["roof"] = "Roof", "deck", [(*corner, HEIGHT_M) for corner in plan]
    surfaces["floor"] = "Floor", "deck", [(*corner, 0) for corner in reversed(plan)]
    for name, (kind, construction, corners) in surfaces.items():
        is_exposed = kind != "Floor"
        house.add(
            "BuildingSurface:Detailed",
            name,
            surface_type=kind,
            construction_name=construction,
            zone_name="room",
            outside_boundary_condition="Outdoors" if is_exposed else "Ground",
            sun_exposure="SunExposed" if is_exposed else "NoSun",
            wind_exposure="WindExposed" if is_exposed else "NoWind",
            vertices=[
                {f"vertex_{axis}_coordinate": m for axis, m in zip("xyz", corner, strict=True)}
                for corner in corners
            ],
        )
    place = {"starting_x_coordinate": 1.5, "starting_z_coordinate": 1, "length": 7, "height": 1.8}
    house.add(
        "Window", "south", construction_name="window", building_surface_name="wall 0", **place
    )
    house.add(
        "InternalMass",
        "inside",
        construction_name="partition",
        zone_or_zonelist_name="room",
        surface_area=120,
    )
    always = {"zone_or_zonelist_or_space_or_spacelist_name": "room", "schedule_name": "on"}
    house.add("ElectricEquipment", "gains", **always, design_level=380)
    house.add(
        "ZoneInfiltration:DesignFlowRate",
        "air",
        **always,
        design_flow_rate_calculation_method="AirChanges/Hour",
        air_changes_per_hour=0.5,
    )


def _radiators(house: _Model) -> None:
    """Their valves stay open, as the loop has no bypass."""
    kind = "ThermostatSetpoint:SingleHeating"
    house.add(kind, "valves", setpoint_temperature_schedule_name="valves")
    house.add(
        "ZoneControl:Thermostat",
        "valves",
        zone_or_zonelist_name="room",
        control_type_schedule_name="on",
        control_1_object_type=kind,
        control_1_name="valves",
    )
    house.add(
        _RADIATOR,
        "radiators",
        availability_schedule_name="on",
        inlet_node_name="demand in",
        outlet_node_name="demand out",
        heating_design_capacity=9000,
        u_factor_times_area_value=400,
        maximum_water_flow_rate=_WATER_M3_S,
    )
    listed = {
        "zone_equipment_object_type": _RADIATOR,
        "zone_equipment_name": "radiators",
        "zone_equipment_cooling_sequence": 1,
        "zone_equipment_heating_or_no_load_sequence": 1,
    }
    house.add("ZoneHVAC:EquipmentList", "heating", equipment=[listed])
    house.add(
        "ZoneHVAC:EquipmentConnections",
        "room",
        zone_name="room",
        zone_conditioning_equipment_list_name="heating",
        zone_air_node_name="air",
    )


def _water_loop(house: _Model) -> None:
    flow_c, outdoor_c = (grid.ravel() for grid in np.mgrid[22:52.0, -15:16.0])
    terms = np.c_[flow_c**0, flow_c, flow_c**2, outdoor_c, outdoor_c**2, flow_c * outdoor_c]
    curves = {
        "electricity": np.linalg.lstsq(terms, cop(35, 7) / cop(flow_c, outdoor_c))[0],
        "capacity": (1.0, -0.004, 0, 0.02, 0, 0),
    }
    powers = "constant", "x", "x_2", "y", "y_2", "x_y"
    for name, values in curves.items():
        house.add(
            "Curve:Biquadratic",
            name,
            **{f"coefficient{k + 1}_{power}": float(values[k]) for k, power in enumerate(powers)},
            minimum_value_of_x=20,
            maximum_value_of_x=60,
            minimum_value_of_y=-25,
            maximum_value_of_y=20,
        )
    house.add(
        "Curve:Linear",
        "flat",
        coefficient1_constant=1,
        coefficient2_x=0,
        minimum_value_of_x=0,
        maximum_value_of_x=1,
    )
    house.add("OutdoorAir:Node", "fan in")
    ratio = "electric_input_to_output_ratio_modifier_function_of"
    house.add(
        _PUMP,
        "pump",
        load_side_inlet_node_name="pump in",
        load_side_outlet_node_name="pump out",
        condenser_type="AirSource",
        source_side_inlet_node_name="fan in",
        source_side_outlet_node_name="fan out",
        load_side_reference_flow_rate=_WATER_M3_S,
        source_side_reference_flow_rate=1.2,
        reference_capacity=7000,
        reference_coefficient_of_performance=float(cop(35, 7)),
        minimum_part_load_ratio=0.3,
        control_type="Setpoint",
        capacity_modifier_function_of_temperature_curve_name="capacity",
        **{f"{ratio}_temperature_curve_name": "electricity"},
        **{f"{ratio}_part_load_ratio_curve_name": "flat"},
    )
    house.add(
        "Pump:ConstantSpeed",
        "circulator",
        inlet_node_name="supply in",
        outlet_node_name="pump in",
        design_flow_rate=_WATER_M3_S,
        design_pump_head=30_000,
        design_power_consumption=30,
        pump_control_type="Intermittent",
    )
    sides = {
        "supply": [
            ("Pump:ConstantSpeed", "circulator", "supply in", "pump in"),
            (_PUMP, "pump", "pump in", "pump out"),
        ],
        "demand": [(_RADIATOR, "radiators", "demand in", "demand out")],
    }
    keys = [
        f"component_{key}" for key in ("object_type", "name", "inlet_node_name", "outlet_node_name")
    ]
    for side, components in sides.items():
        house.add(
            "Branch", side, components=[dict(zip(keys, one, strict=True)) for one in components]
        )
        house.add("BranchList", side, branches=[{"branch_name": side}])
    house.add(
        "PlantEquipmentList",
        "pump",
        equipment=[{"equipment_object_type": _PUMP, "equipment_name": "pump"}],
    )
    scheme = "PlantEquipmentOperation:HeatingLoad"
    house.add(
        scheme,
        "always",
        load_range_1_lower_limit=0,
        load_range_1_upper_limit=1e6,
        range_1_equipment_list_name="pump",
    )
    house.add(
        "PlantEquipmentOperationSchemes",
        "schemes",
        control_scheme_1_name="always",
        control_scheme_1_object_type=scheme,
        control_scheme_1_schedule_name="on",
    )
    house.add(
        "PlantLoop",
        "loop",
        fluid_type="Water",
        plant_equipment_operation_scheme_name="schemes",
        loop_temperature_setpoint_node_name="pump out",
        maximum_loop_temperature=70,
        minimum_loop_temperature=5,
        maximum_loop_flow_rate=_WATER_M3_S,
        plant_loop_volume=0.15,
        plant_side_inlet_node_name="supply in",
        plant_side_outlet_node_name="pump out",
        plant_side_branch_list_name="supply",
        demand_side_inlet_node_name="demand in",
        demand_side_outlet_node_name="demand out",
        demand_side_branch_list_name="demand",
    )
    house.add(
        "SetpointManager:Scheduled",
        "flow",
        control_variable="Temperature",
        schedule_name="flow",
        setpoint_node_or_nodelist_name="pump out",
    )


def _tank(house: _Model) -> None:
    house.add(
        "WaterHeater:Stratified",
        "tank",
        tank_volume=TANK_M3,
        tank_height=TANK_HEIGHT_M,
        tank_shape="VerticalCylinder",
        maximum_temperature_limit=80,
        heater_priority_control="MasterSlave",
        heater_1_setpoint_temperature_schedule_name="tank",
        heater_1_deadband_temperature_difference=6,
        heater_1_capacity=COIL_W,
        heater_1_height=0.6,
        heater_2_setpoint_temperature_schedule_name="mains",
        heater_2_deadband_temperature_difference=1,
        heater_2_capacity=0,
        heater_2_height=0.1,
        heater_fuel_type="Electricity",
        heater_thermal_efficiency=1,
        ambient_temperature_indicator="Schedule",
        ambient_temperature_schedule_name="cellar",
        uniform_skin_loss_coefficient_per_unit_area_to_ambient_temperature=0.9,
        peak_use_flow_rate=PEAK_DRAW_M3_S,
        use_flow_rate_fraction_schedule_name="draw",
        cold_water_supply_temperature_schedule_name="mains",
        number_of_nodes=TANK_NODES,
    )
