import json

from tests.classifiers import linear
from tests.networks import save_onnx
from tests.policies import synthetic_rows, write_rows
from tests.service.cli.running import invoke


def test_the_maze_is_explained_against_its_own_contrast(tmp_path):
    result = invoke("policy", "explain", "maze", "--svg", tmp_path / "svg", "--certificates", tmp_path / "proofs")
    assert result.exit_code == 0
    assert result.stdout.startswith("Complete tree\n")
    assert result.stdout.count("Exact: every leaf is proved.") == 2
    drawn = (tmp_path / "svg" / "contrastive.svg").read_text(encoding="utf-8")
    assert "same as contrast (✓ proved), which is down, stay or up<" in drawn and ">column ≤ " in drawn
    assert len(list((tmp_path / "proofs").iterdir())) == result.stdout.count("✓ proved")
    assert invoke("verify", "maze", tmp_path / "proofs").exit_code == 0


def test_another_model_as_the_contrast(tmp_path):
    new, old = (save_onnx(tmp_path / f"{name}.onnx", linear([1], -cut)) for name, cut in (("new", 4.5), ("old", 6.5)))
    (features := tmp_path / "features.toml").write_text('[[feature]]\nname = "n"\ntype = "integer"\nrange = [0, 9]')
    command = "policy", "explain", new, "--features", features, "--contrast", old, "--json"
    leaves = json.loads(invoke(*command).stdout)["contrastive"]["leaves"]
    assert [(leaf["box"]["n"], leaf["label"], leaf["verdict"]) for leaf in leaves] == [
        ([0, 4], "same as contrast", "proved"),
        ([5, 6], "1", "proved"),
        ([7, 9], "same as contrast", "proved"),
    ]
    (tmp_path / "leaf.json").write_text(json.dumps(leaves[0]["certificate"]))
    assert invoke("verify", new, tmp_path / "leaf.json", "--also", old).exit_code == 0

    result = invoke(*command, "--max-leaves", 1)
    assert (result.exit_code, "Warning: The complete tree's fidelity" in result.stderr) == (1, True)


def test_open_leaves_and_bad_input_have_their_own_statuses():
    result = invoke("policy", "explain", "maze", "--timeout", 0)
    assert (result.exit_code, "? unknown" in result.stdout) == (3, True)
    result = invoke("policy", "explain", "maze", "--contrast", "heloc")
    assert (result.exit_code, "other inputs: 23, where the model has 6" in result.stderr) == (2, True)


def test_analyse_names_an_incomplete_file_and_goes_on(tmp_path):
    for number in range(6):
        write_rows(tmp_path / f"{number}.csv", synthetic_rows(number)[: None if number else 5])
    result = invoke("policy", "analyse", tmp_path, "--out", tmp_path / "plots")
    assert result.exit_code == 2
    assert "0.csv: participant 'synthetic-0': the responses are incomplete" in result.stderr
    assert result.stdout.startswith("SYNTHETIC DATA")
    assert "Participants: 5," in result.stdout
    plots = {path.stem: path.read_bytes()[:4] for path in (tmp_path / "plots").iterdir()}
    assert plots == dict.fromkeys(["time", "accuracy", "difficulty", "effects", "preference"], b"\x89PNG")
