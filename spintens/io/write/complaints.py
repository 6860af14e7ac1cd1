"""GDAL's complaints as exceptions.

When the disk fills while GDAL compresses in threads or closes a file, rasterio only logs it.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rasterio.errors import NotGeoreferencedWarning, RasterioError


class _Collector(logging.Handler):
    def __init__(self, with_warnings: bool) -> None:
        super().__init__()
        self.with_warnings = with_warnings
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        is_error = str(record.msg).startswith("GDAL signalled an error")
        if is_error or (self.with_warnings and record.levelno >= logging.WARNING):
            self.messages.append(str(record.args[-1] if isinstance(record.args, tuple) else record))


@contextmanager
def complaints_raised(with_warnings: bool = False) -> Iterator[None]:
    """Raises OSError."""
    logger, collector = logging.getLogger("rasterio"), _Collector(with_warnings)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(collector)
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            yield
    except RasterioError as error:
        collector.messages.append(str(error))
    finally:
        logger.removeHandler(collector)
        logger.setLevel(level)
        if collector.messages:  # also in place of GDAL's own exceptions, which have no public name
            raise OSError(collector.messages[0])
