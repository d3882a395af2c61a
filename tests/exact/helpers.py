import numpy as np

from crosstally.inference.exact.engine import DEFAULT_WORK, exact_log_pvalue
from crosstally.models.statistics import bind_statistic
from crosstally.run import Run


def log_pvalue(table, name="fisher", *, run=None, max_work=DEFAULT_WORK, **trend):
    counts = np.array(table, dtype=np.int64)
    return exact_log_pvalue(
        counts,
        bind_statistic(name, counts, **trend),
        run or Run(workers=1),
        alternative=trend.get("alternative", "two-sided"),
        max_work=max_work,
    )
