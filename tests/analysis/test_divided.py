"""Shards and a cluster give what the plain command gives."""

import json
import shutil
from pathlib import Path

import pytest

import washboard as wb
from washboard.cli import execute
from washboard.running import remote
from washboard.running.cluster import Cluster

TWO = {"light": ["lift", "hump"]}

# A plugin's command, with a probe of its own and no code for shards or for a cluster.
GREYEST = """
import washboard as wb
from washboard import tools


class Grey(wb.Probe):
    identity = "grey"

    def look(self, scene, clean):
        return float(scene.image.mean())

    def measure(self, batch):
        return [{"grey": outcome.probed} for outcome in batch]


class Greyest(wb.LongCommand):
    name = "greyest"

    def run(self):
        with self.engine() as engine, self.recorder(engine, "grey.json") as recorder:
            conditions = engine.plan.suite.conditions
            scorer = recorder.evaluate(conditions, range(1, 12), probe=Grey())
            greys = [scorer.probed(condition.id)["grey"].tolist() for condition in conditions]
            tools.write_file(recorder.folder / "grey.json", str(greys))


@wb.hookimpl
def washboard_plugins():
    return [Greyest]
"""

# Each command's flags, and the file with its findings.
COMMANDS = {
    "limits": ("--drop 12.5 --budget 3 --mix 2", "limits.json"),
    "sensitivity": ("--limit 4", "sensitivity.json"),
    "explain": ("--limit 6 --frames 1 --against other.yaml", "analysis.json"),
    "export": ("--limit 3 --condition clean --condition lift", "lift/2/labels.csv"),
    "greyest": ("--plugin greyest.py", "grey.json"),
}


@pytest.fixture
def call(project, monkeypatch, mean_colour):
    """Runs a command line in a project's folder, and returns its exit code."""
    monkeypatch.chdir(project(scenarios=TWO).parent)
    model = {"type": "torch", "factory": "made_up.py:Patch", "unit": "degrees", "args": {"top": 9}}
    project("other", model=model)
    Path("greyest.py").write_text(GREYEST)

    def call(name, more):
        flags = f"suite.yaml {COMMANDS[name][0]} --workers 1" if name in COMMANDS else ""
        return execute(f"{name} {flags} {more}".split())

    return call


@pytest.fixture
def parts_sent(monkeypatch):
    """Stands in for Ray: each part goes through a worker's pickles, to its own engine."""
    sent = []

    def spread(cluster, engine, work, parts):
        job = remote.Job.of(engine, work, model_optional=cluster.model_optional)
        for part in parts:
            sent.append(part)
            outcome = remote.work_on(job, part, engine.plan.take(part.positions).fingerprint)
            assert not isinstance(outcome, Exception), outcome
            yield from remote.pickle.loads(outcome)

    monkeypatch.setattr(Cluster, "spread", spread)
    yield sent
    remote.worker.close()


def findings(folder, name):
    """A command's file, with its numbers rounded, since other batches round differently."""
    text = Path(folder, COMMANDS[name][1]).read_text()
    if name == "export":
        return text, [file.read_bytes() for file in sorted(Path(folder).rglob("*.png"))]
    found = json.loads(text, parse_float=lambda number: pytest.approx(float(number), abs=1e-3))
    if name == "explain":
        return [(view["points"], view["hidden"]["recognised"]) for view in found["models"]]
    return found


@pytest.mark.parametrize("name", COMMANDS)
def test_shards_and_a_cluster_give_the_plain_result(call, name, evaluations, parts_sent):
    assert call(name, "--out plain") == 0
    expected, cells = findings("plain", name), set(evaluations)
    assert not parts_sent

    assert call(name, "--out cluster --ray anywhere") == 0
    assert findings("cluster", name) == expected
    assert parts_sent

    done = []
    for index in (1, 2):
        evaluations.clear()
        assert call(name, f"--out part{index} --shard {index}/2") == 0
        assert not Path(f"part{index}/report.html").exists()
        done.append(set(evaluations))
    assert name == "export" or (done[0] - done[1] and done[1] - done[0])
    unmixed = {cell for cell in cells if "+" not in cell[0] and cell[0] != "worst/1"}
    assert unmixed == done[0] | done[1]
    stored = {file.name for file in Path().glob("part*/**/records/*")}
    assert call("merge", "part2 part1 --out whole") == 0
    assert findings("whole", name) == expected
    added = {file.name for file in Path("whole").glob("**/records/*")} - stored
    assert bool(added) == (name == "limits")  # whose mixtures wait for every limit


def test_merge_refuses_shards_that_do_not_belong_together(call, capsys):
    for out, more in {"a": "1/2", "b": "2/2", "c": "2/3", "d": "2/2 --set seed=1"}.items():
        assert call("greyest", f"--out {out} --shard {more}") == 0
    Path("empty").mkdir()
    Path("mine/records").mkdir(parents=True)
    shutil.copytree("b", "e")
    ledger = json.loads(Path("e/records.json").read_text())
    Path("e/records.json").write_text(json.dumps(ledger | {"model": "another"}))
    for words, message in {
        "a --out whole": "Add shard 2/2",
        "a c --out whole": "differ in shard",
        "a d --out whole": "differ in set",
        "a e --out whole": "the model or its options changed",
        "a b empty --out whole": "holds no finished shard",
        "a b --out a": "is one of the shards",
        "a b --out mine": "has its own records",
        "a b --out whole --baseline a": "takes no --baseline",
    }.items():
        assert call("merge", words) == 2
        assert message in capsys.readouterr().err
    assert call("merge", "a b --out whole") == call("merge", "a b --out whole") == 0

    Path("made_up.py").write_text(Path("made_up.py").read_text().replace("- 100", "- 90"))
    assert call("merge", "a b --out later") == 2
    assert "holds another run" in capsys.readouterr().err


def test_a_shard_or_a_cluster_refuses_objects_before_it_starts(project, tmp_path):
    options = {"drop": 1, "model": lambda batch: batch.mean((1, 2, 3)), "out": tmp_path / "out"}
    with pytest.raises(wb.InputError, match="cannot be given objects"):
        wb.limits(project(), shard="1/2", **options)
    with pytest.raises(wb.InputError, match="cannot be handed objects"):
        wb.limits(project(), ray="local", **options)


def test_a_baseline_from_a_cluster_has_the_same_bytes(call, parts_sent):
    plain = wb.baseline("suite.yaml", out="plain.parquet", limit=4)
    spread = wb.baseline("suite.yaml", out="spread.parquet", limit=4, ray="anywhere")
    assert parts_sent
    assert plain.read_bytes() == spread.read_bytes()
