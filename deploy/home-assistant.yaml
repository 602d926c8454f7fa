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
    # Repeating the last state of a dead sensor would make it look alive.
    - "{{ has_value(room) and now() - states[room].last_reported < timedelta(hours=2) }}"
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
    today: {}
    tomorrow: {}
  actions:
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
          {% for row in today.get(area, []) + (tomorrow or {}).get(area, []) %}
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

# For preset = "home-assistant-number". The topic ends in the output's kind.
- id: heatpilot_output
  alias: "heatpilot: set the pump"
  mode: queued
  triggers:
    - trigger: mqtt
      topic: heatpilot/home/command/curve_shift
  actions:
    - action: number.set_value
      target:
        entity_id: number.heat_pump_curve_offset
      data:
        value: "{{ trigger.payload | float }}"
