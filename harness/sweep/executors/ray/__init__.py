"""`executor=ray`: the same run function, on the nodes of a cluster that share no disk.

The driver, which is the process that the user started, makes every call, and its folder is the only truth.

    executor    driver   gets each node ready, and moves a run on when its node is lost
    cluster     driver   which nodes there are, and reserving room on one
    remote      driver   one node: sends it a run, and copies what the run does into the sweep
    node        node     one engine and one gateway, playing runs in a scratch folder
    version     both     what tells one build of the harness from another
    shipping    both     the host files that a spec names, and where they are on a node
    scratch     node     that folder, and the process that clears up however the node's own ends
"""

import os

# Both are read as Ray is imported. Without this, the SIGTERM that ends a sweep cleanly prints like a crash.
os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")
# Under `uv run`, Ray would copy the whole working folder to every node, with its results and its secrets.
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
