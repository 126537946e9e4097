"""Starts a Ray node for each line of JSON on stdin, and ends them all when it closes.

A process of its own, because Ray reads its settings from the environment as it is imported.
"""

import json
import os
import sys
import threading

from ray.cluster_utils import Cluster

HEAD = {
    "include_dashboard": False,
    "no_monitor": True,
    "_system_config": {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500},
}

if __name__ == "__main__":
    cluster = Cluster()
    for request in map(json.loads, sys.stdin):
        saved = {name: os.environ.get(name, "") for name in request["env"]}
        os.environ.update(request["env"])
        node = cluster.add_node(
            node_ip_address="127.0.0.1",
            num_cpus=request["cpus"],
            num_gpus=request["gpus"],
            memory=request["memory_mb"] << 20,
            include_log_monitor=False,
            **({} if cluster.head_node else HEAD),
        )
        os.environ.update(saved)
        raylet = node.all_processes["raylet"][0].process
        threading.Thread(target=raylet.wait, daemon=True).start()  # Its workers take a zombie for alive.
        print(json.dumps({"address": cluster.address, "id": node.node_id, "pid": raylet.pid}), flush=True)
    cluster.shutdown()
