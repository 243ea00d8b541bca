"""What the speculator makes of views of a cluster."""

from types import SimpleNamespace

from sqlmr.runtime.scheduler.executor import ClusterView
from sqlmr.runtime.scheduler.speculation import Speculator


def test_a_slow_scheduler_does_not_make_a_frozen_worker_seem_to_come_back():
    speculator = Speculator()
    for view in [ClusterView({"frozen": 4, "other": 0}), ClusterView()] * 5:
        speculator.observe(view)
        assert (speculator.silent, speculator.healthy) == ({"frozen"}, ("other",))


def test_a_worker_that_came_back_gets_twice_as_long():
    speculator, verdicts = Speculator(), []
    for gap in (4, 0, 4, 7):
        speculator.observe(ClusterView({"busy": gap, "other": 0}))
        verdicts.append("busy" in speculator.silent)
    assert verdicts == [True, False, False, True]


def test_a_retiring_worker_keeps_its_outputs_but_not_its_tasks():
    speculator = Speculator()
    speculator.observe(ClusterView(dict.fromkeys("abc", 0), assigned={"task": "a"}, idle="bc", retiring="ab"))
    assert speculator.is_stuck(SimpleNamespace(key="task"), 0)
    assert (speculator.silent, speculator.healthy, speculator.idle_workers()) == (set(), ("c",), ["c"])
