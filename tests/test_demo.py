import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import washboard as wb
from support import washboard

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation"]


def test_the_hardened_demo_beats_the_plain_one(tmp_path):
    plain = wb.run("demo", out=tmp_path / "plain", limit=30)
    options = {"set": ["gates=[{scenario: '*', max_drop: 1}]"], "limit": 30, "baseline": plain}
    hardened = wb.run("demo-hardened", out=tmp_path / "hardened", **options)
    assert hardened.verdict == "passed" and not plain.findings
    assert hardened.score("single", "amai") > 5 and hardened.score("single", "mce") < 70
    assert "synthetic" in (hardened.folder / "report.html").read_text()
    assert sum(file.stat().st_size for file in ROOT.glob("suites/demo/*.*")) < 1_000_000


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(tmp_path, source):
    copy, site = tmp_path / "copy", tmp_path / "site"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache", "docs"))
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, copy], check=True)
        (package,) = tmp_path.glob("*.whl")
        tops = {name.partition("/")[0] for name in zipfile.ZipFile(package).namelist()}
        assert {top for top in tops if "dist-info" not in top} == {"washboard", "washboard_plugins"}
    else:
        git = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com"
        subprocess.run(f"{git} commit -qm copy", shell=True, cwd=copy, check=True)
        package = f"git+{copy.as_uri()}"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, package], check=True)
    shutil.rmtree(copy)
    env = os.environ | {"PYTHONPATH": str(site)}
    done = washboard("run", "demo", "--limit", 3, "--out", "out", cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert len(results["conditions"]) == 117
    assert Path(results["suite"]["model"]["weights"]).is_relative_to(site)
