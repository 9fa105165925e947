"""`wattwho train --recipe`, the one command behind every shipped model."""

import json
import shlex
from importlib.resources import files

import pytest
from needs import shared
from typer.testing import CliRunner

from wattwho.cli.app import app
from wattwho.errors import InputError
from wattwho.training import recipes

SHIPPED = {each.name: each for each in files("wattwho.models").iterdir() if (each / "card.json").is_file()}


def train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False)


def write_only_the_command(name, monkeypatch):
    def write_command(options):
        (options.out / "card.json").write_text(json.dumps({"command": options.command}))

    monkeypatch.setitem(recipes.RECIPES, name, recipes.RECIPES[name]._replace(train=write_command))


def card(folder):
    return json.loads((folder / "card.json").read_bytes())


def test_the_shipped_kinds_model_is_the_benchmark_s_and_not_its_twin():
    assert card(SHIPPED["kinds"])["command"] == "python -m benchmarks.kinds DAYS WORK OUT"


@pytest.mark.parametrize("name", [name for name in SHIPPED if name != "kinds"])
def test_a_shipped_card_s_command_starts_its_own_recipe(name, tmp_path, monkeypatch):
    write_only_the_command(name, monkeypatch)
    paths = {"CORPUS": shared("samples/plaid"), "TRACES": shared("days"), "DIR": tmp_path}
    command = card(SHIPPED[name])["command"]
    train(*(paths.get(word, word) for word in shlex.split(command)[2:]))
    assert card(tmp_path)["command"] == command


@pytest.mark.parametrize("name", ["alarm", "kinds", "finish"])
def test_a_quick_run_leaves_only_a_model_with_the_shipped_card_s_fields(name, tmp_path):
    train("--recipe", name, "--traces", shared("days"), "--quick", "--out", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(path.name for path in SHIPPED[name].iterdir())
    assert card(tmp_path).keys() == card(SHIPPED[name]).keys()


@pytest.mark.parametrize("name", ["alarm", "kinds", "finish"])
def test_a_recipe_that_cannot_use_a_gpu_never_claims_one(name, tmp_path, monkeypatch):
    write_only_the_command(name, monkeypatch)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    train("--recipe", name, "--out", tmp_path)
    assert "--device cpu" in card(tmp_path)["command"]
    with pytest.raises(InputError, match="on the CPU alone"):
        train("--recipe", name, "--device", "cuda", "--out", tmp_path / "other")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--recipe", "deit", "--traces", "."], "reads no power traces"), (["--recipe", "alarm"], "with --traces")],
)
def test_traces_are_for_the_recipes_that_read_them(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(*arguments, "--out", tmp_path)
