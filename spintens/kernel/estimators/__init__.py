"""The kernel estimators, each an Intensity."""

from spintens.kernel.estimators.fitting import check_support, fit, pilot_of

__all__ = ["check_support", "fit", "pilot_of"]
