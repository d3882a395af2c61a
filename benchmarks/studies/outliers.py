"""False alarms, swamping and power of the methods for outlying cells, on planted outliers.

    python -m benchmarks.studies.outliers [METHOD ...] [--tables N] [--seed S] [--journal FILE]

Every method sees the same tables; a slow one sees only the first of each setting.
"""

import argparse
import itertools
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy.special import lambertw

import crosstally as ct
from benchmarks.harness import heading, row

SHAPES = [(4, 4), (5, 7), (7, 8), (10, 10), (19, 6), (20, 20)]
MEANS = [2, 10, 100]
SIZES = [4, 7]  # the root deviance between a planted mean and its null mean
PATTERNS = ["one", "three", "row2", "row3", "tenpct"]
NULL_FACTOR = 10  # a setting without outliers gets this many times the tables

# The options of each method, and the share of the tables that it is given.
METHODS = {
    "robust": ({}, 1),
    "reversal": ({"method": "reversal"}, 0.01),
    "haberman": ({"method": "haberman"}, 0.05),
    "alpha-region": ({"method": "alpha-region"}, 0.05),
    "alpha-region:l1": ({"method": "alpha-region", "estimator": "l1"}, 0.01),
    "alpha-region:median-polish": ({"method": "alpha-region", "estimator": "median-polish"}, 0.05),
    "minimal-patterns": ({"method": "minimal-patterns", "patterns": 100}, 0.01),
    "minimal-patterns:omp": ({"method": "minimal-patterns", "patterns": 100, "rule": "omp"}, 0.01),
    "perturbation": ({"method": "perturbation"}, 0.02),
    "backward-stepping": ({"method": "backward-stepping"}, 0.01),
    "max-residual": ({"method": "max-residual", "draws": 999}, 0.02),
    "tetrads": ({"method": "tetrads"}, 0.02),
}


def settings():
    for shape, mean in itertools.product(SHAPES, MEANS):
        yield shape, mean, "none", 0
        for pattern, size in itertools.product(PATTERNS, SIZES):
            if not pattern.startswith("row") or 2 * int(pattern[3]) < shape[1]:
                yield shape, mean, pattern, size


def null_means(shape, mean, rng):
    means = np.outer(4 ** rng.random(shape[0]), 4 ** rng.random(shape[1]))
    return means * mean / means.mean()


def planted_cells(shape, pattern, rng):
    mask = np.zeros(shape, dtype=bool)
    rows, columns = rng.permutation(shape[0]), rng.permutation(shape[1])
    if pattern == "tenpct":
        while True:
            mask = rng.permutation(mask.size).reshape(shape) < round(mask.size / 10)
            if max(mask.mean(axis=0).max(), mask.mean(axis=1).max()) < 0.5:
                return mask
    if pattern.startswith("row"):
        mask[rows[0], columns[: int(pattern[3])]] = True
    else:
        count = {"none": 0, "one": 1, "three": 3}[pattern]
        mask[rows[:count], columns[:count]] = True
    return mask


def draw(setting, rng):
    """A table, and the mask of its planted cells."""
    shape, mean, pattern, size = setting
    means, planted = null_means(shape, mean, rng), planted_cells(shape, pattern, rng)
    null = means[planted]
    down = (rng.random(len(null)) < 0.5) & (2 * null > size**2)
    if pattern.startswith("row"):
        down[:] = down[0] and (2 * null > size**2).all()
    # The x with 2 (x log(x / null) - x + null) = size^2, on either side of the null mean.
    excess = (size**2 / (2 * null) - 1) / np.e
    means[planted] = null * np.exp(1 + lambertw(excess, np.where(down, -1, 0)).real)
    return rng.poisson(means), planted


def score(method, number, tables, seed):
    """The means over one setting's tables; ``answered`` counts those that were not refused."""
    setting = list(settings())[number]
    rng = np.random.default_rng([seed, number])
    outcomes = []
    for index in range(tables * (NULL_FACTOR if setting[2] == "none" else 1)):
        counts, planted = draw(setting, rng)
        try:
            found = ct.find_outliers(counts, rng=index, workers=1, **METHODS[method][0])
        except ct.TooExpensiveError:
            continue
        hits, flags, truth = (found.mask & planted).sum(), found.mask.sum(), planted.sum()
        recall, f1 = hits / max(truth, 1), 2 * hits / max(flags + truth, 1)
        outcomes.append([flags > hits, recall, f1, hits == flags == truth, bool(found.diffuse)])
    means = np.mean(outcomes, axis=0).tolist() if outcomes else [np.nan] * 5
    names = "false", "recall", "f1", "exact", "diffuse"
    return {"answered": len(outcomes), **dict(zip(names, means, strict=True))}


def scores(method, tables, seed, pool, journal):
    """The score of each setting. Those already in the journal are not run again."""
    keys = [(method, number, tables, seed) for number, _ in enumerate(settings())]
    lines = journal.read_text().splitlines() if journal and journal.exists() else []
    known = {tuple(key): value for key, value in map(json.loads, lines)}
    pending = {key: pool.submit(score, *key) for key in keys if key not in known}
    for key, future in pending.items():
        known[key] = future.result()
        if journal:
            with journal.open("a") as stream:
                print(json.dumps([key, known[key]]), file=stream)
    return [known[key] for key in keys]


def summary(results, tables):
    null = np.array([setting[2] == "none" for setting in settings()])
    rates = {name: 100 * np.array([found[name] for found in results]) for name in results[0]}
    errors = rates["false"][null], rates["false"][~null]
    return [
        # With few tables, the worst of many settings is mostly noise.
        *(
            f"{np.nanmean(rate):.1f}" + f" / {np.nanmax(rate):.1f}" * (tables >= 500)
            for rate in errors
        ),
        *(f"{np.nanmean(rates[name][~null]):.1f}" for name in ("recall", "f1", "exact")),
    ]


def trend_table(rng):
    """A 5x7 table of mean 10 whose association is a smooth trend."""
    trend = np.outer(np.linspace(-1, 1, 5), np.linspace(-1, 1, 7))
    return rng.poisson(null_means((5, 7), 10, rng) * np.exp(trend))


def report_diffuse(results, tables, seed):
    rng = np.random.default_rng(seed)
    found = [ct.find_outliers(trend_table(rng)) for _ in range(2 * tables)]
    trend = [result.diffuse for result in found if result.cells]
    null = np.array([setting[2] == "none" for setting in settings()])
    rates = np.array([result["diffuse"] for result in results])
    heading("How often robust calls the association diffuse, in percent", "Tables", "Diffuse")
    row("Smooth trend, when cells are flagged", f"{100 * np.mean(trend):.1f}")
    row("Planted outliers", f"{100 * rates[~null].mean():.1f}")
    row("Independent", f"{100 * rates[null].mean():.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS), help=", ".join(METHODS))
    parser.add_argument("--tables", type=int, default=1000, help="for each setting with outliers")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--journal", type=Path, help="a file that lets a stopped run resume")
    options = parser.parse_args()
    if unknown := set(options.methods) - set(METHODS):
        parser.error(f"no method {', '.join(sorted(unknown))}")
    errors = "False alarms, mean / worst", "Swamping, mean / worst"
    heading("Percent", "Method", "Tables a setting", *errors, "Recall", "F1", "Exact set")
    results = {}
    with ProcessPoolExecutor(options.workers) as pool:
        for method in options.methods:
            tables = max(1, round(options.tables * METHODS[method][1]))
            results[method] = scores(method, tables, options.seed, pool, options.journal)
            row(method, tables, *summary(results[method], tables))
    if "robust" in results:
        report_diffuse(results["robust"], options.tables, options.seed)


if __name__ == "__main__":
    main()
