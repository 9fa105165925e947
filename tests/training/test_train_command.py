"""`wattwho train` and `wattwho evaluate`, as docs/training.md has users run them."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
from typer.testing import CliRunner

from wattwho import analyze
from wattwho.cli.app import app
from wattwho.errors import InputError
from wattwho.features.bitmap import BitmapFeatures
from wattwho.recognition.model import load_model
from wattwho.simulation import MAKERS, Grid, Home, Sensor, Use
from wattwho.training.export import export

SCALES = ["--volts-scale", "500", "--amps-scale", "100"]
GRID = Grid()
APPLIANCES = {
    "kettle": MAKERS["heater"](np.random.default_rng(0), GRID, 2000, "element"),
    "toaster": MAKERS["heater"](np.random.default_rng(1), GRID, 900, "element"),
    "fridge $x^": MAKERS["compressor"](np.random.default_rng(2), GRID, 120, "fridge"),
}


def wattwho(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def record(path, uses, duration_s, seed=0):
    waveform = Home(uses, duration_s, GRID, Sensor(rate=3200), seed=seed).waveform()
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.column_stack([waveform.volts / 500, waveform.amps / 100]), 3200)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("appliances")
    for name, load in APPLIANCES.items():
        for take in range(3):
            record(root / name / f"{take}.wav", [Use(name, load, 3.0)], 10, seed=take)
    return root


@pytest.fixture(scope="module")
def trained(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    result = wattwho("train", folder, "--out", out, "--split", "take", "--mixes", 120, "--json", *SCALES)
    return out, json.loads(result.stdout)


def test_the_test_part_is_scored_and_drawn(trained):
    out, scores = trained
    assert (scores["events"], scores["accuracy"], len(scores["held_out"])) == (3, 1, 3)
    assert sorted(path.name for path in out.iterdir()) == ["card.json", "confusion.png", "model.onnx", "recordings.txt"]
    assert load_model(out).card.scores == scores


def test_the_model_names_its_appliances_under_each_other_without_torch(trained, tmp_path):
    stranger = MAKERS["microwave"](np.random.default_rng(3), GRID, 1300, "transformer").without_start()
    loads = APPLIANCES | {"unknown": stranger}
    home = record(tmp_path / "home.wav", [Use(*each, 4.0 + 8 * n) for n, each in enumerate(loads.items())], 40)
    program = "import sys; sys.modules['torch'] = None; from wattwho.cli.app import main; main()"
    command = [sys.executable, "-c", program, "analyze", home, "--model", trained[0], "--json", *SCALES]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [run["type"] for run in result["runs"]] == list(loads)


def test_evaluate_leaves_out_what_the_model_has_learnt_from_under_any_name(trained, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for path in list(copy.glob("*/*.wav")):
        path.rename(path.with_stem(f"renamed {path.stem}"))
    result = wattwho("evaluate", copy, "--model", trained[0], "--confusion", tmp_path / "c.png", "--json", *SCALES)
    assert json.loads(result.stdout)["by_label"] == trained[1]["by_label"]
    assert "Left out 6 events" in result.stderr
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_a_long_recording_with_a_table_of_events_trains_with_no_test_of_its_own_appliances(tmp_path):
    names = [*APPLIANCES] * 2
    uses = [Use(name, APPLIANCES[name], 10.0 + 12 * n, 28.0 + 12 * n) for n, name in enumerate(names)]
    home = record(tmp_path / "data" / "home.wav", uses, 100)
    rows = [f"home.wav,{use.on_s},{use.appliance},on" for use in uses]
    (tmp_path / "data" / "events.csv").write_text("\n".join(["path,time_s,appliance,direction", *rows]))
    result = wattwho("train", tmp_path / "data", "--out", tmp_path / "model", "--mixes", 60, *SCALES)
    assert (result.stdout, "none can be held out" in result.stderr) == ("", True)
    runs = analyze(home, model=tmp_path / "model", volts_scale=500, amps_scale=100).runs
    assert [run.type for run in runs] == names


@pytest.mark.parametrize(
    ("settings", "features"),
    [
        (["--network", "deit", "--teacher", "small_resnet", "--bitmap", 16, "--distillation", "hard"], {"m": 16}),
        (["--network", "concat", "--blocks", "paper"], {"context_s": 3.5}),
    ],
)
def test_the_papers_networks_export_and_run_on_a_stream(folder, tmp_path, settings, features):
    wattwho("train", folder, "--out", tmp_path, "--quick", "--mixes", 0, *settings, *SCALES)
    card = load_model(tmp_path).card
    assert features.items() <= card.feature_settings.items()
    assert card.training["onnx_difference"] < 1e-4
    (event,) = analyze(folder / "kettle" / "0.wav", model=tmp_path, volts_scale=500, amps_scale=100).events
    assert 1 / 3 <= event.confidence <= 1
    assert b".py" not in (tmp_path / "model.onnx").read_bytes()[:2000]


def test_a_network_that_exports_wrongly_replaces_nothing(trained, tmp_path):
    class TwoFaced(torch.nn.Linear):
        def forward(self, bitmap):
            return super().forward(bitmap[:, 0, 0]) + torch.onnx.is_in_onnx_export()

    shutil.copytree(trained[0], tmp_path, dirs_exist_ok=True)
    with pytest.raises(RuntimeError, match="differs from torch"):
        export(TwoFaced(40, 2), BitmapFeatures(), [np.ones((3, 1, 32, 40))], tmp_path, name="x", labels=("a", "b"))
    assert (tmp_path / "model.onnx").read_bytes() == (trained[0] / "model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("second_row", "message"),
    [
        ("gone.wav,toaster,heater", r"row 3.*gone\.wav"),
        ("manifest.csv,toaster,motor", "row 3"),
        ("toaster/0.wav,toaster,heater", r'the type "heater".*row 2'),
    ],
)
def test_bad_data_stops_before_training_with_its_row(folder, tmp_path, second_row, message):
    data = shutil.copytree(folder, tmp_path / "data")
    (data / "manifest.csv").write_text(f"path,appliance,type\nkettle/0.wav,kettle,heater\n{second_row}\n")
    with pytest.raises(InputError, match=message):
        wattwho("train", data, "--out", tmp_path / "model", *SCALES)
    assert not list(tmp_path.glob("model/*"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["--backbone", "resnet18"], "physics network has no use for --backbone"),
        (["--network", "deit", "--backbone", "resnet18"], "no distillation token"),
        (["--recipe", "deit", "--epochs", 3], "recipe fixes epochs"),
        (["--split", "appliance"], "No appliance can be held out"),
        (["--test", 0.5, "--validation", 0.5], "nothing to train on"),
        (["--amps-scale", 0.1], "check.*scales"),
    ],
)
def test_settings_that_cannot_work_are_refused(folder, tmp_path, settings, message):
    with pytest.raises(InputError, match=f"(?i){message}"):
        wattwho("train", folder, "--out", tmp_path, *SCALES, *settings)


def test_a_model_is_not_overwritten_unasked(folder, trained):
    with pytest.raises(InputError, match="--overwrite"):
        wattwho("train", folder, "--out", trained[0], *SCALES)
