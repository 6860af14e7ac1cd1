"""One reader for every command: files or objects in, a Pattern in a Frame out.

formats/ turns anything into Arrow tables, and `records` reads their cells. `inputs` settles what
all the rows share: their CRS (`coordinates`), the frame and window (`setting`), and the third axis
(`axes`). `placing` puts records there: all at once for `events`, or part by part for `batches`.
"""

from spintens.io.read.area import StudyArea, read_window
from spintens.io.read.events import Counts, Events, read_events, read_together
from spintens.io.read.features import read_layer
from spintens.io.read.source import Source

__all__ = [
    "Counts",
    "Events",
    "Source",
    "StudyArea",
    "read_events",
    "read_layer",
    "read_together",
    "read_window",
]
