import os
import threading

import joblib
import pytest

from spintens import parallel
from spintens.errors import DataError, UsageError
from spintens.parallel import in_processes, in_threads, map_parts


@pytest.fixture
def long_job(monkeypatch):
    if joblib.cpu_count() < 2:
        pytest.skip("there is one core")
    monkeypatch.setattr(parallel, "_SECONDS_TO_WARM_UP", -1)
    monkeypatch.setattr(parallel, "_SECONDS_WORTH_PROCESSES", -1)


def test_a_short_job_starts_no_process():
    assert set(in_processes(lambda part: os.getpid(), range(4))) == {os.getpid()}


def test_processes_keep_the_order_and_start_no_threads_of_their_own(long_job):
    def where(part):
        threads = set(in_threads(lambda _: threading.get_ident(), range(8)))
        return part, os.getpid(), threads == {threading.get_ident()}

    parts, processes, alone = zip(*map_parts(where, range(6), here=in_processes), strict=True)
    assert parts == tuple(range(6)) and os.getpid() not in processes[1:] and all(alone[1:])


def test_a_fault_in_a_process_arrives_as_it_is(long_job):
    def refuse(part):
        if part:
            raise UsageError("Not so.")

    with pytest.raises(UsageError, match=r"^Not so\.$"):
        list(in_processes(refuse, range(3)))


def test_a_lost_process_gets_a_message(long_job):
    with pytest.raises(DataError, match="memory"):
        list(in_processes(lambda status: status and os._exit(status), [0, 1, 1]))
