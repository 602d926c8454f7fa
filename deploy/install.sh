#!/bin/sh
# Installs or upgrades the edge agent on 64-bit Raspberry Pi OS or Debian, 12 or later.
# From a clone: sudo deploy/install.sh
set -eu

fail() {
    echo "install.sh: $1" >&2
    exit 2
}

# A 64-bit kernel may run a 32-bit system, so uname would not tell.
[ "$(getconf LONG_BIT)" = 64 ] || fail "onnxruntime needs a 64-bit OS; install Raspberry Pi OS (64-bit)"
[ "$(id -u)" = 0 ] || fail "run it with sudo"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "it needs Python 3.11 or later"

clone=$(cd "$(dirname "$0")/.." && pwd)
umask 022

apt-get update --quiet
apt-get install --quiet --yes python3-venv
id heatpilot >/dev/null 2>&1 || useradd --system --user-group --shell /usr/sbin/nologin heatpilot

python3 -m venv /opt/heatpilot
/opt/heatpilot/bin/pip install --quiet "$clone"
ln -sf /opt/heatpilot/bin/heatpilot-edge /usr/local/bin/heatpilot-edge

install -d -m 750 -g heatpilot /etc/heatpilot
[ -e /etc/heatpilot/edge.toml ] || install -m 640 -g heatpilot "$clone/deploy/edge.toml" /etc/heatpilot/
install -m 644 "$clone/deploy/heatpilot-edge.service" /etc/systemd/system/
systemctl daemon-reload
systemctl enable heatpilot-edge
systemctl restart heatpilot-edge

cat <<'TEXT'
The agent is running. A new install is in shadow mode, and commands nothing. Next:
  sudoedit /etc/heatpilot/edge.toml
  sudo heatpilot-edge check --config /etc/heatpilot/edge.toml
  sudo systemctl restart heatpilot-edge
TEXT
