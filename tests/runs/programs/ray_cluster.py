"""Starts two nodes on loopback, prints their address, and keeps them up until its input ends."""

import sys

from ray.cluster_utils import Cluster

small = {"num_cpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
cluster = Cluster()
try:
    cluster.add_node(resources={"head": 9}, include_dashboard=False, **small)
    cluster.add_node(resources={"other": 9}, **small)
    print(cluster.address, flush=True)
    sys.stdin.read()
finally:
    cluster.shutdown()
