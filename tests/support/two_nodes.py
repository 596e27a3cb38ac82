"""A Ray cluster of two one-core nodes. `ray start` refuses a second node on loopback."""

import json
import signal
import sys
from pathlib import Path

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 * 2**20}
    cluster = Cluster()
    cluster.add_node(**node, include_dashboard=False)
    (raylet,) = cluster.add_node(**node, wait=False).all_processes["raylet"]
    cluster.wait_for_nodes(timeout=120)
    Path(sys.argv[1]).write_text(json.dumps([cluster.address, raylet.process.pid]))
    signal.pause()
