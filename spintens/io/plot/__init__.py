"""Pictures of results. Matplotlib is slow to load, so it is imported only when one is drawn."""

from spintens.io.plot.canvas import InFile, OnAxes, Target, check_plot_path
from spintens.io.plot.curves import plot_curves
from spintens.io.plot.maps import plot_clusters, plot_map, plot_ratio

__all__ = [
    "InFile",
    "OnAxes",
    "Target",
    "check_plot_path",
    "plot_clusters",
    "plot_curves",
    "plot_map",
    "plot_ratio",
]
