"""Every fault ends in a clear message or a correct resume."""

import errno
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
import torch

import washboard as wb
from support import ASCII_LOCALE, BANDING, MODEL, predict, predictions, unavailable
from washboard import tools
from washboard.running.cluster import uses_gpu
from washboard.store import StoredRun

# Slow while a file exists, so that a test can act in mid-run.
SLOW = "import os, time\n" + MODEL.replace(
    "    half =", "    time.sleep(0.4 * os.path.exists('slow'))\n    half ="
)


def start_slowly(project):
    (project.folder / "model.py").write_text(SLOW)
    (project.folder / "slow").touch()
    command = [sys.executable, "-m", "washboard", "run", "suite.yaml", "--out", "out"]
    process = subprocess.Popen(
        [*command, "--batch-size", "3"],
        cwd=project.folder,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list(project.folder.glob("out/records/*.parquet")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    return process


@pytest.mark.parametrize(
    ("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)]
)
def test_a_stopped_run_resumes_to_the_same_result(project, how, code):
    process = start_slowly(project)
    with pytest.raises(wb.InputError, match="Another run is writing"):
        project.run()
    children = psutil.Process(process.pid).children()
    process.send_signal(how)
    message = process.communicate(timeout=30)[1]
    assert process.returncode == code and "Traceback" not in message and not children
    assert not (project.folder / "out/results.json").exists()
    kept = StoredRun.open(project.folder / "out")
    assert 0 < (kept.rows >= 0).sum() < 21 * 8

    resumed = project.run()
    assert set(kept.parts) < set(StoredRun.open(resumed.folder).parts)
    assert resumed.evaluations.reused == (kept.rows >= 0).sum()
    assert resumed.evaluations.computed == (kept.rows < 0).sum()
    assert predictions(resumed) == predictions(project.run("unbroken"))


def test_bad_input_is_exit_2_and_one_message(project):
    image = project.folder / "images/017.png"
    image.write_bytes(image.read_bytes()[:900])
    done = project.command("run", "suite.yaml", "--out", "out")
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert "labels.csv, row 19" in done.stderr and "017.png" in done.stderr
    assert not (project.folder / "out").exists()


def test_a_failing_plugin_is_exit_3_and_finished_work_is_kept(project):
    failing = (
        "        assert strength < 0.6 or image[0, 0, 0] % 8, 'boom'\n        out = image.copy()"
    )
    (project.folder / "banding.py").write_text(
        BANDING.replace("        out = image.copy()", failing)
    )
    project.write(plugins=["banding.py"], scenarios={"a": ["banding"]})
    first = next(
        f for f in sorted(project.folder.glob("images/*")) if tools.read_image(f)[0, 0, 0] % 8 == 0
    )
    done = project.command("run", "suite.yaml", "--out", "out", "--workers", 1, "--batch-size", 1)
    assert done.returncode == 3 and "Traceback" not in done.stderr
    assert f"sample {first.name} under banding/4: AssertionError: boom" in done.stderr
    assert project.command("report", "out").returncode == 0
    partial = json.loads((project.folder / "out/results.json").read_text())
    assert (partial["complete"], partial["samples"]) == (False, int(first.stem))
    assert project.command("check", "out", "--gate", "min: 0").returncode == 2


def test_a_failing_model_names_the_one_input_at_fault(project):
    def model(batch):
        if (batch.max((1, 2, 3)) < 0.05).any():
            raise RuntimeError("too dark")
        return batch.mean((1, 2, 3))

    project.write(scenarios={"a": ["noise", "value_darker", "blur"]})
    with pytest.raises(
        wb.PluginError, match=r"000\.png under value_darker/5: RuntimeError: too dark"
    ):
        project.run(model=model, workers=1)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("image.copy()", "image", "read-only"), ("return out", "return out / 2", "return uint8")],
)
def test_a_plugin_that_breaks_the_contract_is_named(project, old, new, words):
    (project.folder / "banding.py").write_text(BANDING.replace(old, new))
    project.write(plugins=["banding.py"], scenarios={"a": ["banding"]})
    with pytest.raises(wb.PluginError, match=f"banding/1.*{words}"):
        project.run()


def test_a_full_disk_is_a_message_and_then_a_resume(project, monkeypatch):
    real, calls = os.fsync, []

    def fsync(descriptor):
        calls.append(descriptor)
        if len(calls) > 4:
            raise OSError(errno.ENOSPC, "full")
        real(descriptor)

    with monkeypatch.context() as patch, pytest.raises(wb.InputError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        project.run()
    assert not list(project.folder.glob("out/**/*.tmp"))
    assert not (project.folder / "out/results.json").exists()
    assert predictions(project.run()) == predictions(project.run("unbroken"))


def test_a_refused_command_leaves_no_green_summary(project):
    baseline = wb.baseline(project.run("base"), project.folder / "baseline.parquet")
    out = project.run(baseline=baseline).folder
    refusals = [
        lambda: project.run(set=["model.width=oops"]),
        lambda: project.run(set=["model.scale=1"]),
        lambda: wb.check(out, baseline=project.folder / "absent.parquet"),
    ]
    for refused in refusals:
        assert wb.report(out).verdict == "passed" and (out / "junit.xml").exists()
        with pytest.raises(wb.InputError):
            refused()
        assert not (out / "summary.md").exists() and not (out / "junit.xml").exists()


def test_a_closed_pipe_an_ascii_locale_and_a_model_that_forks_leave_a_pass_clean(project):
    forking = """
import multiprocessing

def forks(batch):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(abs, (1,)) * predict(batch)
"""
    (project.folder / "model.py").write_text(MODEL + forking)
    model = {"type": "callable", "function": "model.py:forks", "unit": "degrees"}
    project.write(model=model, scenarios={"n\u00e9": ["blur/1"]}, gates=[{"min": 5}])
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "washboard", "run", "suite.yaml", "--limit", "2"],
        cwd=project.folder,
        env=os.environ | ASCII_LOCALE,
        stdout=writer,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


class Brightness(torch.nn.Module):
    def forward(self, batch):
        return batch.mean((1, 2, 3))


@pytest.mark.parametrize(
    ("model", "device", "reserved"),
    [
        (predict, "auto", False),
        (Brightness(), "auto", True),
        (Brightness(), "cpu", False),
    ],
)
def test_ray_reserves_a_gpu_only_for_a_model_that_would_use_it(project, model, device, reserved):
    with wb.SuiteCommand(suite=project.suite, model=model, device=device).engine() as engine:
        assert uses_gpu(engine) == reserved


def test_a_run_on_local_files_opens_no_connection(project):
    project.write(
        scenarios={"a": ["frost/1", {"type": "albumentations", "transform": "GaussNoise"}]}
    )
    code = """
import sys
opened = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        opened.append(arguments)
        raise OSError("refused by the test")
sys.addaudithook(refuse)
import washboard
assert washboard.run("suite.yaml", limit=2).complete and not opened, opened
"""
    subprocess.run([sys.executable, "-c", code], cwd=project.folder, check=True)


def test_two_ray_nodes_give_the_same_scores_though_one_is_killed(project):
    """Ray probes the network as it starts, so it gets a namespace that has only loopback."""
    isolate = [
        "unshare",
        "--net",
        "--map-root-user",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "-",
    ]
    if (
        sys.platform != "linux"
        or subprocess.run([*isolate, "true"], capture_output=True).returncode
    ):
        unavailable("needs a network namespace and iproute2")
    noting = "    open(f'calls/{os.environ.get(\"NODE\")}', 'a').write('.')\n    half ="
    (project.folder / "model.py").write_text(SLOW.replace("    half =", noting))
    (project.folder / "calls").mkdir()
    code = """
import os, pathlib, threading, time
from ray.cluster_utils import Cluster
import washboard

def node(name):
    os.environ["NODE"] = name
    added = cluster.add_node(num_cpus=1, object_store_memory=80_000_000, include_dashboard=False)
    del os.environ["NODE"]
    return added

def kill():
    while not os.path.exists("calls/doomed") or os.path.getsize("calls/doomed") < 2:
        time.sleep(0.02)
    cluster.remove_node(doomed, allow_graceful=False)
    os.remove("slow")

cluster = Cluster()
node("head")
doomed = node("doomed")
pathlib.Path("slow").touch()
threading.Thread(target=kill, daemon=True).start()
washboard.run("suite.yaml", out="cluster", ray=cluster.address)
assert not os.path.exists("slow"), "the node was not killed in mid-run"
cluster.shutdown()
washboard.run("suite.yaml", out="local", ray="local", workers=1)
washboard.run("suite.yaml", out="threads")
"""
    quick = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_health_check_period_ms": "500"}
    command = [*isolate, sys.executable, "-c", code]
    subprocess.run(command, cwd=project.folder, env=os.environ | quick, check=True, timeout=400)
    runs = [
        predictions(wb.report(project.folder / name)) for name in ("cluster", "local", "threads")
    ]
    assert runs[0] == runs[1] == runs[2]
