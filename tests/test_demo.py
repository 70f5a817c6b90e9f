"""The demo needs nothing but the package."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import washboard as wb
from support import washboard

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation"]


def test_the_demo_passes_a_quantised_copy_and_catches_the_plain_model(tmp_path):
    options = {"set": ["scenarios={single: [blur/4, noise/3, value_darker/4]}"], "limit": 60}
    hardened = wb.run("demo-hardened", out=tmp_path / "hardened", **options)
    quantised, plain = (
        wb.run(name, out=tmp_path / name, baseline=hardened, **options)
        for name in ("demo-quantised", "demo")
    )
    assert (quantised.verdict, plain.verdict) == ("passed", "failed") and not plain.findings
    assert all(gate.default and gate.ruled_out > 0 for gate in quantised.gates)
    assert plain.score("single", "amai") < -5
    assert "synthetic" in (plain.folder / "report.html").read_text()
    assert sum(file.stat().st_size for file in ROOT.glob("suites/demo/*.*")) < 1_000_000


def test_the_demo_runs_from_a_wheel_that_is_built_from_git(tmp_path):
    copy, site = tmp_path / "copy", tmp_path / "site"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache", "docs"))
    git = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com"
    subprocess.run(f"{git} commit -qm copy", shell=True, cwd=copy, check=True)
    source = f"git+{copy.as_uri()}"
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if "dist-info" not in top} == {"washboard", "washboard_plugins"}
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, wheel], check=True)
    shutil.rmtree(copy)
    env = os.environ | {"PYTHONPATH": str(site)}
    done = washboard("run", "demo", "--limit", 3, "--out", "out", cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert len(results["conditions"]) == 117
    assert Path(results["suite"]["model"]["weights"]).is_relative_to(site)
