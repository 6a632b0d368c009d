"""Compiles every graph into the folder that is named."""

import sys
from pathlib import Path

from kfp import compiler

from expertbank.pipelines.learn import learn

for name, graph in {"learn": learn}.items():
    compiler.Compiler().compile(graph, str(Path(sys.argv[1], f"{name}.yaml")))
