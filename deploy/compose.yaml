# The agent and a broker of its own. docs/deploy.md says how to make the passwords.
name: heatpilot

services:
  mosquitto:
    image: eclipse-mosquitto:2.0
    restart: unless-stopped
    ports:
      # Passwords cross this port in the clear, so it is for this machine alone unless you say so.
      - "${MQTT_BIND:-127.0.0.1}:1883:1883"
    volumes:
      - ./mosquitto:/mosquitto/config:ro
      - mosquitto-data:/mosquitto/data
    secrets: [mosquitto_passwords]

  agent:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [run, --config, /etc/heatpilot/edge.toml]
    restart: unless-stopped
    depends_on: [mosquitto]
    environment:
      # A container knows no time zone, and the schedule follows local time.
      HEATPILOT_TIMEZONE: ${TZ:?set TZ, such as TZ=Europe/Berlin}
      HEATPILOT_BROKER__HOST: mosquitto
      HEATPILOT_BROKER__USERNAME: heatpilot
      HEATPILOT_BROKER__PASSWORD_FILE: /run/secrets/agent_password
    volumes:
      - ./edge.toml:/etc/heatpilot/edge.toml:ro
      - agent-state:/var/lib/heatpilot
    secrets: [agent_password]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 250m

volumes:
  agent-state:
  mosquitto-data:

secrets:
  agent_password:
    file: secrets/agent_password
  mosquitto_passwords:
    file: secrets/mosquitto_passwords
