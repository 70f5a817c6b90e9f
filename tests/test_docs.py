"""The manual's examples run, its links lead somewhere, and its reference is current."""

import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

import washboard as wb
from support import Project, washboard
from washboard.cli import execute

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("**/*.md"))]
# Each guide that runs in the tutorial's folder, and the fewest images that it works on.
GUIDES = {
    "analyses": 4,
    "attacks": 1,
    "camera": 2,
    "datasets": 1,
    "evaluate": 2,
    "gates": 40,
    "inputs": 2,
    "perturbations": 1,
    "plugins": 6,
    "reports": 4,
    "scaling": 2,
    "slices": 4,
}
# A block with one of these installs something, downloads something, or is part of a program.
NOT_RUN = ("make demo", "-m venv", "washboard sensitivity", "my_module", "mlflow")
# What makes the tutorial quick enough for a test.
SMALLER = {"count=200": "count=24", "count=600": "count=100", "--steps 600": "--steps 40"}
SITE = "site-packages"

pytestmark = pytest.mark.filterwarnings("ignore")


def blocks(text):
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def install_here():
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", SITE, "."]
    return subprocess.run(pip).returncode


def exit_code(line):
    """Run one line of a script, in this process if it would have to import torch again."""
    program, *words = shlex.split(line, comments=True)
    if program == "cd":
        os.chdir(*words)
        return 0
    if line == "pip install .":
        return install_here()
    if program == "washboard" and Path(SITE).exists():  # only a new process sees a new package
        paths = os.pathsep.join([SITE, *sys.path])
        return washboard(*words, env=os.environ | {"PYTHONPATH": paths}).returncode
    if program == "washboard":
        return execute(words)
    if program == "pytest":
        return pytest.main(["-p", "no:cacheprovider", *words])
    return subprocess.run(line, shell=True).returncode


def follow(text):
    """Save each block that starts with a file's name, and run the other code."""
    for language, code in blocks(text):
        named = re.match(r"# (\S+\.\w+)\n", code)
        if named:
            Path(named[1]).write_text(code)
        elif any(words in code for words in NOT_RUN):
            continue
        elif language == "python":
            exec(code, {})
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                promised = re.search(r"# .*exits with (\d)", line)
                assert exit_code(line) == (int(promised[1]) if promised else 0), line


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """The current folder is all of a clone that the tutorial needs."""
    (tmp_path / "clone").mkdir()
    (tmp_path / "clone/suites").symlink_to(ROOT / "suites")
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "stdin", io.StringIO())  # `init` gets no answers
    yield
    sys.modules.pop("pilot", None)  # other tests have modules of this name


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_can_be_followed_in_the_tutorials_folder(clone, guide):
    setting_up, _ = (DOCS / "tutorial.md").read_text().split("## 3.")
    follow(setting_up.replace("count=200", f"count={GUIDES[guide]}"))
    follow((DOCS / f"{guide}.md").read_text())


def test_the_tutorial_leads_to_a_gate_that_fails_for_the_plain_model(clone):
    text = (DOCS / "tutorial.md").read_text()
    for size, smaller in SMALLER.items():
        assert size in text
        text = text.replace(size, smaller)
    hardening, gating = text.split("## 6.")
    follow(hardening)
    assert wb.report("hardened/after").score("camera", "amai") > 0
    # So short a training cannot meet the gate, so the demo's longer one takes its place.
    shutil.copy(ROOT / "suites/demo/hardened.safetensors", "hardened/weights.safetensors")
    follow(gating)


class Pilot(torch.nn.Module):
    def forward(self, batch):
        return (batch[..., 16:].mean((1, 2, 3)) - batch[..., :16].mean((1, 2, 3))) * 255


def test_the_readme_leads_to_a_gate_that_fails_for_a_worse_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Project.create(tmp_path).suite.unlink()
    keys = {"input_names": ["image"], "dynamic_axes": {"image": {0: "n"}}, "dynamo": False}
    torch.onnx.export(Pilot(), (torch.rand(2, 3, 24, 32),), "pilot.onnx", **keys)
    follow((ROOT / "README.md").read_text())
    assert exit_code("washboard run suite.yaml --baseline baseline.parquet --set model.std=3") == 1
    assert "FAILED" in capsys.readouterr().out


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_suites_fit_the_schema():
    import jsonschema

    schema = wb.schema()
    validator = jsonschema.Draft202012Validator(schema)
    for language, code in blocks("".join(page.read_text() for page in PAGES)):
        keys = yaml.safe_load(code) if language == "yaml" else None
        if isinstance(keys, dict) and keys.keys() & schema["properties"].keys():
            # A fragment may leave out a section's `type`.
            whole = {k: v for k, v in keys.items() if k not in {"model", "dataset"} or "type" in v}
            validator.validate(whole)


def test_the_reference_is_current():
    for name, text in runpy.run_path(DOCS / "generate.py")["pages"]().items():
        assert (DOCS / "reference" / name).read_text() == text, "run `make docs`"
