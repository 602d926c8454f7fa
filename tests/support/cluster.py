"""As a program, a Ray cluster of two nodes on loopback. A line of input ends the second node."""

import json
import os
import sys

from heatpilot.trainer.fleet.workers import private_ray

if __name__ == "__main__":
    with private_ray():
        from ray.cluster_utils import Cluster

        cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False})
    try:
        second = cluster.add_node()
        settings = {name: value for name, value in os.environ.items() if name.startswith("RAY_")}
        raylet = second.all_processes["raylet"][0].process.pid
        print(json.dumps([cluster.address, settings, raylet]), flush=True)
        if sys.stdin.readline():
            cluster.remove_node(second, allow_graceful=False)
            sys.stdin.read()
    finally:
        cluster.shutdown()
