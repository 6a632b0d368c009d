"""Compiles every graph into the folder that is named first, for the cluster file named second."""

import sys
from pathlib import Path

from kfp import compiler

from expertbank.cluster import Cluster
from expertbank.pipelines.graphs import adaptify_graph, backfill_graph, build, learn_graph
from expertbank.pipelines.pods import Pods

folder, *cluster = sys.argv[1:]
pods = Pods(Cluster.of(cluster[0] if cluster else None))
graphs = {"learn": learn_graph, "backfill": backfill_graph, "adaptify": adaptify_graph}
for name, graph in graphs.items():
    compiler.Compiler().compile(build(graph, pods), str(Path(folder, f"{name}.yaml")))
