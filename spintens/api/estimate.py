"""The kernel estimate."""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

from spintens.api import saved
from spintens.api.fit import Fit
from spintens.api.kernel_choice import Bandwidth, KernelChooser
from spintens.api.kernel_options import KernelOptions
from spintens.api.keywords import checking_keywords
from spintens.api.large import BatchedFit, read_any_size
from spintens.api.reading import Points, WindowLike, read, split_reading
from spintens.io.read import Events
from spintens.io.read.batches import BatchedEvents


@checking_keywords
def estimate(
    points: Points,
    window: "WindowLike | None" = None,
    *,
    bandwidth: Bandwidth | None = None,
    selector: str | None = None,
    separately: bool = False,
    **options: Unpack[KernelOptions],
) -> Fit:
    """Estimate the intensity of events. Whatever smoothing is not given is chosen from the data.

    `bandwidth` is a length, a pair (east, north), or an earlier result, its report or that
    report's path.
    """
    _, fit = prepare(points, window, bandwidth, selector, separately, **options)
    return fit()


def prepare(
    points: Points,
    window: "WindowLike | None" = None,
    bandwidth: Any = None,
    selector: str | None = None,
    separately: bool = False,
    uncertainty: bool = False,
    **options: Any,
) -> tuple[Events, Callable[[], Fit]]:
    """The events, and the work that is left. The command checks its outputs between the two."""
    reading, method = split_reading(options)
    report = saved.load(bandwidth) if saved.is_report(bandwidth) else None
    estimator = report.estimator if report else method.get("estimator")
    is_sum_over_events = estimator in (None, "fixed") and selector in (None, "auto")
    reader = read_any_size if is_sum_over_events and not uncertainty else read
    events = reader(points, window, **reading)
    method |= {"bandwidth": report or bandwidth, "selector": selector}
    choose = KernelChooser(events.frame, **method)
    separately = separately or bool(report and report.groups and events.groups)
    if isinstance(events, BatchedEvents):
        return events, partial(BatchedFit, events, choose, separately, [bandwidth])
    return events, partial(Fit, "estimate", events, choose, separately, [bandwidth])
