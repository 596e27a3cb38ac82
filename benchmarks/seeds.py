"""False alarms and power of the verdict over seeds, and how often other intervals and tests err."""

from benchmarks.measure import Row
from reference.systems import false_alarms, findings, interval_coverage
from vidmt.pipeline.analysis.bootstrap import sacrebleu_p_value

TRIALS = 2000


def measure(bench):
    """The baseline resamples clips alone."""
    for gain, deviation in [(0, 0), (0, 0.5), (0, 1), (1, 0.5), (2, 0.5)]:
        for seeds in (2, 3, 5):
            ours = findings(TRIALS, seeds, gain, deviation)
            plain = findings(TRIALS, seeds, gain, deviation, lambda each: each.mean(axis=0))
            work = f"p < 0.05 with a true gain of {gain}, {seeds} seeds whose SD is {deviation}"
            yield Row(work, "%", [100 * ours], [100 * plain], "" if gain else "at most 5")
    rates = [false_alarms(1000), false_alarms(1000, test=sacrebleu_p_value)]
    work = "p < 0.05 for equal systems; the baseline is sacreBLEU's formula on the same resamples"
    yield Row(work, "%", [100 * rates[0]], [100 * rates[1]], "5")
    for count in (20, 150):
        for both_right, both_wrong in [(0.1, 0.05), (0.4, 0.05), (0.95, 0)]:
            true = 50 * (1 + both_right - both_wrong)
            held = interval_coverage(TRIALS, count, both_right, both_wrong)
            work = f"The interval holds a contrastive accuracy of {true:.1f}% on {count} pairs"
            yield Row(work, "%", [100 * held], target="95")
