"""The share of a statement that is done, and the time left."""

import random

import pytest

from sqlmr.runtime.scheduler.forecast import Forecast, Part, Snapshot


def test_stages_count_by_their_predicted_cost_whether_they_have_started_or_not():
    forecast = Forecast()
    left = forecast.advance(Snapshot({1: Part(1, done=1), 2: Part(9)}, elapsed=1, waited=0), unplanned=0)
    assert (forecast.share, left) == pytest.approx((0.1, 9))
    left = forecast.advance(Snapshot({1: Part(1, done=1), 2: Part(9, done=0.5)}, elapsed=5.5, waited=0), unplanned=0)
    assert (forecast.share, left) == pytest.approx((0.55, 4.5))


def test_the_time_left_follows_the_real_pace():
    assert Forecast().advance(Snapshot({1: Part(10, done=0.5)}, elapsed=50, waited=0), 0) == pytest.approx(50, rel=0.2)


def test_a_long_task_moves_the_bar_until_it_is_overdue():
    forecast, parts = Forecast(), {1: Part(10, running=1)}
    assert forecast.advance(Snapshot(parts, elapsed=3, waited=3), 0) == pytest.approx(7, rel=0.1)
    assert forecast.share == pytest.approx(0.3, rel=0.1)
    assert forecast.advance(Snapshot(parts, elapsed=300, waited=300), 0) is None
    assert forecast.share == pytest.approx(0.9)


def test_room_is_left_for_queries_that_are_not_yet_planned():
    forecast = Forecast()
    forecast.advance(Snapshot({1: Part(10, done=1)}, elapsed=10, waited=0), unplanned=1)
    assert forecast.share == pytest.approx(0.5)


def test_the_share_never_falls_however_the_plan_changes():
    chance = random.Random(0)
    for _ in range(100):
        forecast, shares = Forecast(), []
        for elapsed in range(1, 20):
            if chance.random() < 0.2:
                forecast.next_run()
            done = {number: chance.choice([0, chance.random(), 1]) for number in range(chance.randrange(5))}
            parts = {n: Part(10 ** chance.uniform(-3, 3), own, (1 - own) * chance.random()) for n, own in done.items()}
            left = forecast.advance(Snapshot(parts, elapsed, elapsed * chance.random()), chance.choice([0, 0.1, 1]))
            assert left is None or left >= -1e-9
            shares.append(forecast.share)
        assert shares == sorted(shares) and 0 <= shares[0] <= shares[-1] < 1
