import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out.splitlines()


def test_the_alligator_is_a_reptile_once_its_legs_are_scaled(capsys):
    assert output_of("reptiles.py", capsys)[::4] == [
        "Raw features: the alligator is not a reptile",
        "Legs as yes or no: the alligator is a reptile",
        "Min-max scaled: the alligator is a reptile",
    ]


def test_more_neighbours_trade_variance_for_bias(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    _, few, *_, many, _ = map(str.split, output_of("bias_variance.py", capsys))
    assert float(few[2]) < float(many[2])
    assert float(few[3]) > float(many[3])
    assert (tmp_path / "bias_variance.png").exists()
