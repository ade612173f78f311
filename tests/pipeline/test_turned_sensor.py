"""A motion sensor that is worn another way round, on real recordings whose axes are turned by a known matrix."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import edgeda
from needs import real_data

# Three axes each of body acceleration, rotation and total acceleration. A mirror reverses the rotation's sense.
TURNS = {
    "turned 180° about z": (np.diag([-1.0, -1, 1]), [1, 1, 1]),
    "turned 90° about y": (Rotation.from_euler("y", 90, degrees=True).as_matrix(), [1, 1, 1]),
    "turned 40° about z": (Rotation.from_euler("z", 40, degrees=True).as_matrix(), [1, 1, 1]),
    "mirrored along x": (np.diag([-1.0, 1, 1]), [1, -1, 1]),
    "mirrored along (": (np.eye(3)[[1, 0, 2]], [1, 1, 1]),
}


@pytest.fixture(scope="module")
def person():
    data = np.load(real_data("imu/uci_har/subject_02.npz"))
    return data["x"].astype(np.float32), data["y"]


@pytest.fixture(scope="module")
def model(person):
    return edgeda.train((person[0][::2], person[1][::2]), kind="imu", steps=600)


def turned(person, name):
    matrix, signs = TURNS[name]
    channels = np.kron(np.diag(signs), matrix)
    return (channels @ person[0][1::2]).astype(np.float32), person[1][1::2], channels


def mostly_walking(x, y):
    return x[(y == 0) | (np.arange(len(y)) % 5 == 0) & (y != 2)]


@pytest.mark.parametrize("name", TURNS)
def test_the_turn_is_found_and_told_without_source_or_balance(person, model, name):
    x, y, channels = turned(person, name)
    adapted = edgeda.adapt(None, mostly_walking(x, y), model=model)
    np.testing.assert_allclose(adapted.trained.correction["turn"] @ channels, np.eye(9), atol=0.12)
    assert not adapted.trained.unadapted and adapted.evaluate((x, y)).accuracy > 0.9
    kind, *angle, axis = name.replace("° about", "").split()
    told = adapted.summary.decision.removeprefix("Calibrated: the sensor is ").replace("° about", "").split()
    assert told[0] == kind and told[2].startswith(axis)
    assert kind == "mirrored" or abs(int(told[1]) - int(angle[0])) <= 6


def test_a_sensor_that_lies_as_in_the_source_is_left_alone(person, model):
    adapted = edgeda.adapt(None, mostly_walking(person[0][1::2], person[1][1::2]), model=model)
    assert not adapted.trained.correction and not adapted.summary.adapted


@pytest.mark.parametrize("posture", [3, 4, 5])
def test_one_motionless_class_is_not_turned_into_another(person, model, posture):
    adapted = edgeda.adapt(None, person[0][person[1] == posture], model=model)
    assert adapted.evaluate(person).accuracy > model.evaluate(person).accuracy - 0.02


def test_a_wrong_range_setting_is_undone(person, model):
    x = person[0][1::2] * np.repeat([1, 1, 1.5], 3).astype(np.float32)[:, None]
    adapted = edgeda.adapt(None, mostly_walking(x, person[1][1::2]), model=model)
    assert "gravity reads 1.5" in adapted.summary.decision
    assert np.diag(adapted.trained.correction["turn"])[6:] == pytest.approx(1 / 1.5, abs=0.02)


def test_the_turn_is_in_the_model_file_and_every_export_and_can_be_taken_back(person, model, tmp_path):
    x, y, _ = turned(person, "turned 180° about z")
    edgeda.adapt(None, mostly_walking(x, y), model=model).save(tmp_path / "turned.edgeda")
    adapted = edgeda.load(tmp_path / "turned.edgeda")
    assert model.evaluate((x, y)).accuracy < adapted.evaluate((x, y)).accuracy - 0.1
    for file in adapted.export(tmp_path, int8=True).files:
        assert np.mean(edgeda.load(file).predict(x) == adapted.predict(x)) > 0.97
    back = edgeda.adapt(None, person[0][1::2], model=adapted, steps=40)
    assert "turn" not in back.trained.correction and back.evaluate(person).accuracy > 0.9


WITHOUT_TORCH = """
import sys, pathlib, numpy as np
from edgeda.calibration.source import Reference
from edgeda.calibration.tier import find_correction
from edgeda.graph import model_file
from edgeda.graph.execution import Executor, softmax

model, raw = model_file.read(pathlib.Path(sys.argv[1])), np.load(sys.argv[2])
stages = lambda x: Executor(model.front_end)(x)[0], lambda x: softmax(Executor(model.network)(x)[0])
found = find_correction(raw, np.ones(len(raw)), model.metadata.layout, *stages, Reference.of(model.reference))
print(ascii(found.clause), "torch" in sys.modules)
"""


def test_calibration_runs_on_the_stored_graphs_without_torch(person, model, tmp_path):
    model.save(tmp_path / "lab.edgeda")
    np.save(tmp_path / "home.npy", turned(person, "turned 180° about z")[0])
    command = [sys.executable, "-c", WITHOUT_TORCH, tmp_path / "lab.edgeda", tmp_path / "home.npy"]
    assert subprocess.check_output(command, text=True).endswith("about z' False\n")
