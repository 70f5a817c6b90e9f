"""The manual's examples run, its links lead somewhere, and its reference is current."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

import washboard as wb
from support import Project, predict

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


class Pilot(torch.nn.Module):
    def forward(self, batch):
        return (batch[..., 16:].mean((1, 2, 3)) - batch[..., :16].mean((1, 2, 3))) * 255


@pytest.fixture
def home(tmp_path):
    """What the guides assume: labels.csv, images and pilot.onnx."""
    Project.create(tmp_path).suite.unlink()
    batch = torch.rand(2, 3, 24, 32)
    assert Pilot()(batch) == pytest.approx(predict(batch))
    keys = {"input_names": ["image"], "dynamic_axes": {"image": {0: "n"}}, "dynamo": False}
    torch.onnx.export(Pilot(), (batch,), tmp_path / "pilot.onnx", **keys)
    return tmp_path


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    keys = {"env": os.environ | {"PATH": path}, "stdin": subprocess.DEVNULL, "cwd": folder}
    return subprocess.run(["bash", "-ec", script], capture_output=True, text=True, **keys)


def follow(page, folder, skip=()):
    """Save each block that starts with a file's name, and run each script."""
    scripts = 0
    for language, text in blocks(page):
        if named := re.match(r"# (\S+\.\w+)\n", text):
            (folder / named[1]).write_text(text)
        elif language in {"sh", "python"} and not text.startswith(skip):
            done = shell(text if language == "sh" else f"python - <<'END'\n{text}END", folder)
            assert done.returncode == 0, text + done.stdout + done.stderr
            scripts += 1
    assert scripts


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["evaluate.md", "gates.md", "plugins.md"])
def test_a_guide_can_be_followed(home, name):
    follow(ROOT / "docs" / name, home)


@pytest.mark.filterwarnings("ignore")
def test_the_readme_leads_to_a_gate_that_fails_for_a_worse_model(home):
    follow(ROOT / "README.md", home, skip=("make ", "pip ", "source "))
    suite = home / "suite.yaml"
    suite.write_text(suite.read_text().replace("path: pilot.onnx", "path: pilot.onnx\n  std: 3"))
    done = shell("pytest --washboard suite.yaml", home)
    assert done.returncode == 1 and "failed: ma under clean went from 100.00" in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_suites_fit_the_schema(page):
    import jsonschema

    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    validator = jsonschema.Draft202012Validator(schema := wb.schema())
    for language, text in blocks(page):
        keys = yaml.safe_load(text) if language == "yaml" else None
        if isinstance(keys, dict) and keys.keys() & schema["properties"].keys():
            # A fragment may leave out a section's `type`.
            whole = {k: v for k, v in keys.items() if k not in {"model", "dataset"} or "type" in v}
            validator.validate(whole)


def test_the_reference_is_current():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert (ROOT / "docs/reference" / name).read_text() == text, "run `make docs`"
