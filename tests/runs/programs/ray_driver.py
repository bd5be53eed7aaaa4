import json
import os
import sys
import time

import ray


def own_set_up():
    os.environ["SET_UP"] = "done"


def whereabouts():
    node = ray.get_runtime_context().get_node_id()
    return node, os.environ.get("SET_UP"), os.environ.get("OWN")


@ray.remote(resources={"other": 1})
def task():
    import helpers

    helpers.spin(0.7)
    return whereabouts()


@ray.remote(resources={"head": 1}, num_cpus=0, runtime_env={"env_vars": {"OWN": "actor's"}})
class Actor:
    def work(self):
        time.sleep(0.7)  # in the actor
        return whereabouts()


environment = {
    "working_dir": ".",
    "env_vars": {"OWN": "job's"},
    "worker_process_setup_hook": own_set_up,
}
ray.init(address=sys.argv[1], runtime_env=environment, log_to_driver=False)
actor = Actor.remote()
print(json.dumps(ray.get([task.remote(), actor.work.remote()])))
