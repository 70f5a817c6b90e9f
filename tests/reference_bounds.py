import json


def assert_within_bounds(results, shared, suite, conditions=None):
    """Compare a run with the scores that independent tools gave for a suite in ../shared."""
    bounds = json.loads((shared / "reference/expected.json").read_text())["suites"][suite]["bounds"]
    for condition in conditions or bounds:
        for metric, (low, high) in bounds[condition].items():
            score = results.score(condition, metric)
            assert low <= score <= high, f"{condition}: {metric} {score} is not in [{low}, {high}]"
