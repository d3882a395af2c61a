"""The exact test against peers that get 20 s a table. This takes about ten minutes."""

from benchmarks.topics import exact

if __name__ == "__main__":
    exact.run(limit=20, repeats=3)
