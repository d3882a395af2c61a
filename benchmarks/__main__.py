"""Each module in ``topics`` has a ``run()`` that prints Markdown tables."""

import importlib
import os
import pkgutil
import sys
from pathlib import Path

# Idle BLAS threads spin, which would count as CPU time against whoever called them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

topics = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "topics")])]
if unknown := set(sys.argv[1:]) - set(topics):
    sys.exit(f"no topic {', '.join(sorted(unknown))}; there are: {', '.join(topics)}")
for topic in sys.argv[1:] or topics:
    importlib.import_module(f"benchmarks.topics.{topic}").run()
