# From a clone: docker build -f deploy/Dockerfile -t heatpilot-edge .
FROM python:3.12-slim

COPY . /src
RUN pip install --no-cache-dir /src \
    && rm -r /src \
    && install -d -m 700 -o 1000 -g 1000 /var/lib/heatpilot

USER 1000:1000
ENV HEATPILOT_STATE_DIR=/var/lib/heatpilot HEATPILOT_HEARTBEAT_FILE=/tmp/heartbeat
VOLUME /var/lib/heatpilot
# The control loop touches the file every 30 seconds.
HEALTHCHECK --interval=60s --start-period=30s CMD find /tmp/heartbeat -mmin -3 | grep -q .
ENTRYPOINT ["heatpilot-edge"]
CMD ["run"]
