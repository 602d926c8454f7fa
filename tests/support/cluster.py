"""As a program, a Ray cluster of a head and two nodes on loopback, until its input ends."""

import json
import os
import secrets
import sys
from unittest.mock import patch

if __name__ == "__main__":
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # This is Ray's switch for loopback on any system.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    # Even with dashboard and statistics off, this server asks the clouds' metadata addresses.
    with patch("ray._private.node.Node.start_api_server"):
        from ray.cluster_utils import Cluster

        cluster = Cluster(
            initialize_head=True, head_node_args={"include_dashboard": False, "num_cpus": 0}
        )
    try:
        cluster.add_node(num_cpus=1)
        cluster.add_node(num_cpus=1)
        settings = {name: value for name, value in os.environ.items() if name.startswith("RAY_")}
        print(json.dumps([cluster.address, settings]), flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
