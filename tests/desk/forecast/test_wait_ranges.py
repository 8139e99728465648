from tests.benchmarks import forecast


def test_the_range_holds_and_beats_the_simple_guesses():
    score = forecast.measure(days=12, seed=1)
    assert 0.75 <= score.held <= 0.90
    assert score.error < min(score.recent_mean_error, score.place_error)
