"""Split R-hat and the effective sample size (Gelman and others, Bayesian Data Analysis, 11.4)."""

import numpy as np

from crosstally.results import Record, result
from crosstally.table import FloatArray

MAX_R_HAT = 1.05
MIN_EFFECTIVE_SHARE = 0.4
_RARE_SHARE = 0.1


@result
class Diagnostics(Record):
    """The worst figures among the quantities that were watched, in a trial run of the chain."""

    r_hat: float
    effective_size: float
    chains: int  # each from a dispersed start of its own
    records: int  # of each chain
    spacing: int  # the steps between records
    mixed: bool

    def __str__(self) -> str:
        return (
            f"split R-hat {self.r_hat:.3f}, effective sample size {self.effective_size:,.0f} of "
            f"{self.chains * self.records:,} ({self.chains} chains, spacing {self.spacing:,})"
        )


def diagnose(traces: FloatArray, spacing: int) -> Diagnostics:
    """``traces`` has the shape (records, chains, quantities)."""
    records, chains, _ = traces.shape
    # A quantity that all but never leaves one value has too few events to judge by.
    usual = np.median(traces, axis=(0, 1))
    traces = (traces - usual)[:, :, (traces != usual).mean(axis=(0, 1)) >= _RARE_SHARE]
    r_hat = float(split_r_hat(traces).max(initial=1.0))
    size = float(effective_size(traces).min(initial=records * chains))
    return Diagnostics(
        r_hat=r_hat,
        effective_size=size,
        chains=chains,
        records=records,
        spacing=spacing,
        mixed=r_hat <= MAX_R_HAT and size >= MIN_EFFECTIVE_SHARE * records * chains,
    )


def split_r_hat(traces: FloatArray) -> FloatArray:
    """For each quantity; infinite where the chains stand still in different places."""
    within, pooled = _variances(_halves(traces))
    with np.errstate(divide="ignore"):
        return np.asarray(np.sqrt(pooled / within))


def effective_size(traces: FloatArray) -> FloatArray:
    """For each quantity, summing autocorrelations while their pairs stay positive (Geyer)."""
    halves = _halves(traces)
    length, chains, quantities = halves.shape
    within, pooled = _variances(halves)
    spectrum = np.fft.rfft(halves - halves.mean(axis=0), 2 * length, axis=0)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariances = np.fft.irfft(power, axis=0)[: length // 2 * 2] / (length - 1)
    pairs = (1 - (within - covariances) / pooled).reshape(length // 2, 2, quantities).sum(axis=1)
    time = 2 * np.maximum(np.minimum.accumulate(pairs), 0).sum(axis=0) - 1
    return np.asarray(length * chains / np.maximum(time, 1))


def _halves(traces: FloatArray) -> FloatArray:
    length = len(traces) // 2
    return np.concatenate([traces[:length], traces[-length:]], axis=1)


def _variances(halves: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The variance within chains, and an estimate of the law's that is too high until they mix."""
    within = halves.var(axis=0, ddof=1).mean(axis=0)
    return within, within * (1 - 1 / len(halves)) + halves.mean(axis=0).var(axis=0, ddof=1)
