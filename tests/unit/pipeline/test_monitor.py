from planted.pipeline.jobs import Job, Outcome
from planted.pipeline.monitor import seconds_left

JOBS = [Job(rule, "", "", name, {}, {}, "", {"model": {}}) for name, rule in zip("abcd", "tttx", strict=True)]
ESTIMATES = {"a": 10, "b": 10, "c": 20, "d": 30}


def test_the_time_left_follows_the_finished_jobs():
    assert seconds_left(JOBS, ESTIMATES, {}, 1, 0) is None
    outcomes = {"a": Outcome(seconds=100), "b": Outcome(started=1000)}
    assert seconds_left(JOBS, ESTIMATES, outcomes, 1, 1040) == 60 + 200 + 300
    assert seconds_left(JOBS, ESTIMATES, outcomes, 8, 1040) == 300


def test_the_time_left_grows_with_a_job_that_is_overdue():
    outcomes = {"a": Outcome(seconds=100), "b": Outcome(started=1000)}
    left = [seconds_left(JOBS[:2], ESTIMATES, outcomes, 1, now) for now in (1100, 1200, 2000)]
    assert left == [10, 100, 900]


def test_a_tiny_job_says_nothing_of_a_huge_one():
    assert seconds_left(JOBS, ESTIMATES | {"c": 10**6}, {"a": Outcome(seconds=100)}, 1, 0) is None
