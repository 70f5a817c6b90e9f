import pytest

import washboard as wb


@pytest.mark.parametrize("task", ["detection", "segmentation"])
def test_limits_and_explain(shared, tmp_path, task):
    suite = shared / f"suites/{task}.yaml"
    small = {"limit": 2, "set": ["scenarios={lens: [distortion/2]}"], "workers": 1}
    limit = wb.limits(suite, drop=5, out=tmp_path / "limits", **small).limits["distortion"]
    near = [f"distortion@{strength}" for strength in (limit.holds, limit.strength)]
    run = wb.run(suite, limit=2, set=[f"scenarios={{near: {near}}}"], out=tmp_path / "run")
    below, at = (run.score() - run.score(name) for name in list(run.conditions)[1:])
    assert below < 5 <= at

    (view,) = wb.explain(suite, frames=1, out=tmp_path / "explain", **small).models
    assert [(drawn.method, drawn.heat.max()) for drawn in view.maps] == [("gradient", 1)] * 2
    assert view.hidden.width == {"detection": 144, "segmentation": 48}[task]
