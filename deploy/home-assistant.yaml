# Automations that feed heatpilot. Paste those that you need into automations.yaml, and put in
# your own entities. They publish to the agent's default topics, in its default shapes.

- id: heatpilot_room
  alias: "heatpilot: room temperature"
  triggers:
    - trigger: time_pattern
      minutes: "/5"
  variables:
    room: sensor.living_room_temperature
  conditions:
    # A steady room does not report, so the entity's availability decides. The agent notices a
    # reading that stands still for too long.
    - "{{ has_value(room) }}"
  actions:
    - action: mqtt.publish
      data:
        topic: heatpilot/home/sensor/indoor_c
        payload: >-
          {% set value = states(room) | float %}
          {{ (value - 32) / 1.8 if state_attr(room, 'unit_of_measurement') == '°F' else value }}

# From the Nord Pool integration, which gives spot prices: add [tariff] to the agent's settings.
- id: heatpilot_prices
  alias: "heatpilot: prices"
  triggers:
    - trigger: time_pattern
      minutes: 20
    - trigger: homeassistant
      event: start
  variables:
    entry: your_nord_pool_config_entry_id
    area: SE3
    yesterday: {}
    today: {}
    tomorrow: {}
  actions:
    # Nord Pool's days are Central European, so further east the first hour is yesterday's.
    - action: nordpool.get_prices_for_date
      continue_on_error: true
      data:
        config_entry: "{{ entry }}"
        date: "{{ now().date() - timedelta(days=1) }}"
        areas: "{{ area }}"
      response_variable: yesterday
    - action: nordpool.get_prices_for_date
      data:
        config_entry: "{{ entry }}"
        date: "{{ now().date() }}"
        areas: "{{ area }}"
      response_variable: today
    - action: nordpool.get_prices_for_date
      continue_on_error: true # tomorrow is published at about 13:00 CET
      data:
        config_entry: "{{ entry }}"
        date: "{{ now().date() + timedelta(days=1) }}"
        areas: "{{ area }}"
      response_variable: tomorrow
    - action: mqtt.publish
      data:
        topic: heatpilot/home/forecast/price
        retain: true
        payload: >-
          {% set out = namespace(rows=[]) %}
          {% for row in (yesterday or {}).get(area, []) + today.get(area, []) + (tomorrow or {}).get(area, []) %}
          {% set out.rows = out.rows + [{'start': row.start, 'end': row.end, 'value': row.price / 1000}] %}
          {% endfor %}
          {{ out.rows | to_json }}

- id: heatpilot_weather
  alias: "heatpilot: weather"
  triggers:
    - trigger: time_pattern
      minutes: 25
    - trigger: homeassistant
      event: start
  variables:
    weather: weather.forecast_home
  actions:
    - action: weather.get_forecasts
      target:
        entity_id: "{{ weather }}"
      data:
        type: hourly
      response_variable: reply
    - action: mqtt.publish
      data:
        topic: heatpilot/home/forecast/weather
        retain: true
        payload: >-
          {% set out = namespace(rows=[]) %}
          {% set fahrenheit = state_attr(weather, 'temperature_unit') == '°F' %}
          {% for row in reply[weather].forecast %}
          {% set celsius = (row.temperature - 32) / 1.8 if fahrenheit else row.temperature %}
          {% set out.rows = out.rows + [{'start': row.datetime, 'outdoor_c': celsius}] %}
          {% endfor %}
          {{ out.rows | to_json }}

# For preset = "home-assistant-number". The topic ends in the output's kind. The agent's hand-back
# is retained there, so it arrives even if Home Assistant was down when the agent stopped. Delete
# this automation when you remove heatpilot, or each restart sets that value again.
- id: heatpilot_output
  alias: "heatpilot: set the pump"
  mode: restart
  triggers:
    - trigger: mqtt
      topic: heatpilot/home/command/curve_shift
  variables:
    lever: number.heat_pump_curve_offset
  actions:
    - wait_template: "{{ has_value(lever) }}"
    - condition: template
      value_template: "{{ states(lever) | float != trigger.payload | float }}"
    - action: number.set_value
      target:
        entity_id: "{{ lever }}"
      data:
        value: "{{ trigger.payload | float }}"

# Tells the agent your own setting, which it hands back to, and whether its writes arrive.
- id: heatpilot_read_back
  alias: "heatpilot: the pump's setting"
  mode: queued
  triggers:
    - trigger: state
      entity_id: number.heat_pump_curve_offset
    - trigger: mqtt # so that it is there before the agent's first write
      topic: heatpilot/home/availability
    - trigger: time_pattern
      minutes: "/5"
  variables:
    lever: number.heat_pump_curve_offset
  conditions:
    - "{{ has_value(lever) }}"
  actions:
    - action: mqtt.publish
      data:
        topic: heatpilot/home/sensor/setpoint
        retain: true
        payload: "{{ states(lever) }}"

# The same two for [hot_water] with preset = "home-assistant". The water heater must be in °C.
- id: heatpilot_tank_output
  alias: "heatpilot: set the tank"
  mode: restart
  triggers:
    - trigger: mqtt
      topic: heatpilot/home/command/tank_c
  variables:
    tank: water_heater.heat_pump_tank
  actions:
    - wait_template: "{{ has_value(tank) }}"
    - condition: template
      value_template: "{{ state_attr(tank, 'temperature') != trigger.payload | float }}"
    - action: water_heater.set_temperature
      target:
        entity_id: "{{ tank }}"
      data:
        temperature: "{{ trigger.payload | float }}"

- id: heatpilot_tank
  alias: "heatpilot: the tank"
  mode: queued
  triggers:
    - trigger: state
      entity_id: water_heater.heat_pump_tank
    - trigger: mqtt # so that it is there before the agent's first write
      topic: heatpilot/home/availability
    - trigger: time_pattern
      minutes: "/5"
  variables:
    tank: water_heater.heat_pump_tank
  conditions:
    - "{{ has_value(tank) }}"
  actions:
    - action: mqtt.publish
      data:
        topic: heatpilot/home/sensor/tank_setpoint
        retain: true
        payload: "{{ state_attr(tank, 'temperature') }}"
    - action: mqtt.publish
      data:
        topic: heatpilot/home/sensor/tank_c
        payload: "{{ state_attr(tank, 'current_temperature') }}"
