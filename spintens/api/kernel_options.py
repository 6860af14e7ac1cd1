"""The keywords that `select` and `estimate` share. `KernelChooser` holds their defaults."""

from spintens.api.reading import LayeredReading, Length


class KernelOptions(LayeredReading, total=False):
    kernel: str | None
    estimator: str | None
    edge: str | None
    pilot: Length | None
    per_axis: bool
    time_bandwidth: Length | None
    z_bandwidth: Length | None
    seed: int
