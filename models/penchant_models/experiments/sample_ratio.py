"""Whether the arms got the visitors they should have. If not, something other than chance chose who was counted."""

from collections.abc import Mapping, Sequence

from scipy.special import chdtrc

from penchant_models.experiments.report import SampleRatio

NOTE_BELOW = 0.01
ALARM_BELOW = 0.001


def sample_ratio(counts: Sequence[float], weights: Sequence[float]) -> SampleRatio:
    """Pearson's chi-squared test of `counts` against `weights`."""
    shares = [weight / sum(weights) for weight in weights]
    expected = [share * sum(counts) for share in shares]
    if not sum(counts):
        return SampleRatio(p=None, status="ok", expected_shares=shares)
    statistic = sum((count - due) ** 2 / due for count, due in zip(counts, expected, strict=True) if due)
    p = float(chdtrc(len(counts) - 1, statistic))
    return SampleRatio(
        p=p, status="alarm" if p < ALARM_BELOW else "note" if p < NOTE_BELOW else "ok", expected_shares=shares
    )


def expected_weights(openings: Sequence[Sequence[range]], visitors_by_bucket: Mapping[int, int]) -> list[float]:
    """The split to expect of a test whose arms had each of `openings` as their open buckets, in turn.

    Buckets that opened together have gathered visitors for equally long, so those visitors should divide as the
    buckets do. That differs from the arms' weights: three arms at 1% of traffic have 34, 33 and 33 buckets.
    """
    expected = [0.0] * len(openings[0])
    before = [0] * len(expected)
    for bands in openings:
        opened = [band[size:] for band, size in zip(bands, before, strict=True)]
        visitors = sum(visitors_by_bucket.get(bucket, 0) for band in opened for bucket in band)
        for arm, band in enumerate(opened):
            expected[arm] += visitors * len(band) / max(sum(map(len, opened)), 1)
        before = [len(band) for band in bands]
    return expected if any(expected) else [float(size) for size in before]
