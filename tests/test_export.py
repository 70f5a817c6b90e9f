import pytest

import washboard as wb


@pytest.mark.parametrize("task", ["detection", "segmentation", "classification"])
def test_an_exported_warp_read_back_scores_as_the_run_does(shared, tmp_path, task):
    suite = shared / f"suites/{task}.yaml"
    options = {"limit": 4, "set": ["scenarios={a: [combined/4]}"]}
    results = wb.run(suite, out=tmp_path / "run", **options)
    exported = wb.export(suite, out=tmp_path / "files", conditions=["combined/4"], **options)
    again = wb.run(exported["combined/4"], out=tmp_path / "again")
    assert again.score() == pytest.approx(results.score("combined/4"), abs=1e-6)
    assert (
        again.conditions["clean"].per_class.keys() == results.conditions["clean"].per_class.keys()
    )
    assert 0 < again.score() < 100
