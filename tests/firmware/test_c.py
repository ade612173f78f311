"""The generated C, on this machine with sanitizers and on emulated cores."""

import json
import shutil
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter as LiteRT
from ai_edge_litert.interpreter import OpResolverType

import edgeda
import qemu
import wearer
from boards import decode
from edgeda import InputError
from edgeda.data.labels import Classes
from edgeda.data.layout import Layout
from edgeda.data.window_spec import WindowSpec
from edgeda.export.c.writer import write_c
from edgeda.export.tflite_writer import write_tflite
from edgeda.graph.deployed import deployed_network
from edgeda.graph.folding import fold
from edgeda.graph.metadata import ModelMetadata
from edgeda.graph.quantise import measure_ranges, quantise
from edgeda.nn.graph_network import GraphNetwork
from edgeda.nn.tracing import trace
from layers import CASES, example
from needs import need, real_data

BATCH = Path(__file__).with_name("batch.c")
STRICT = ["-Wall", "-Wextra", "-Werror"]
SANITIZED = ["-std=c99", "-pedantic", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def core(name):
    found = qemu.CORES[name]
    need(shutil.which(f"{found.tools}gcc") and shutil.which(found.qemu[0]), f"needs the packages {qemu.PACKAGES}")
    return found


def results(folder, content, classes, where="host", flags=SANITIZED):
    """Scores and novelty, and whether each is unknown, from the model.c in `folder`. Its self-test must pass."""
    (folder / "windows.bin").write_bytes(content)
    if where == "host":
        need(shutil.which("cc"), "needs a C compiler")
        subprocess.run(["cc", *STRICT, *flags, "-I.", "model.c", BATCH, "-lm", "-o", "batch"], cwd=folder, check=True)
        subprocess.run(["./batch"], cwd=folder, check=True, env={"ASAN_OPTIONS": "detect_leaks=0"})
    else:
        elf = qemu.build(core(where), folder, folder, [BATCH])
        options = ["-display", "none", "-monitor", "none", "-nic", "none", "-serial", "none", "-semihosting"]
        subprocess.run([*core(where).qemu, *options, "-kernel", elf], cwd=folder, check=True, timeout=300)
    found = np.fromfile(folder / "results.bin", np.float32).reshape(-1, classes + 3)
    return found[:, : classes + 1], found[:, -1].view(np.int32)


def write_bare(graph, folder):
    """C for a graph with no front end. Its first output is taken as the scores."""
    classes = graph.shapes[graph.outputs[0]][0]
    names = Classes(tuple(map(str, range(classes))), tuple(range(classes)))
    metadata = ModelMetadata(names, Layout("image", graph.input_shape), WindowSpec(), 1.0, 1.0)
    c = write_c(graph, metadata, [0.0, 0.1])
    (folder / "model.c").write_bytes(c.source)
    (folder / "model.h").write_bytes(c.header)
    return metadata


def reference(graph, metadata, x):
    litert = LiteRT(
        model_content=write_tflite(graph, metadata), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    litert.allocate_tensors()
    outputs = []
    for window in x:
        litert.set_tensor(0, window[None])
        litert.invoke()
        outputs.append(litert.get_tensor(litert.get_output_details()[0]["index"])[0])
    return np.array(outputs)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("case", CASES)
def test_every_layer_equals_literts_reference_kernels(case, tmp_path):
    module, x = example(case)
    folded = fold(trace(module, x.shape[1:]))
    graph = quantise(folded, measure_ranges(folded, [x]))
    x = torch.cat([x, 1000 * x[:2]]).numpy()
    expected = reference(graph, write_bare(graph, tmp_path), x)
    for where in ("host", "m4", "m55") if case in ("strides", "residual", "uneven dense rows") else ("host",):
        np.testing.assert_array_equal(results(tmp_path, x.tobytes(), 4, where)[0][:, :4], expected)


@pytest.fixture(scope="module")
def bedroom():
    data = np.load(real_data("csi/bjtu_rooms/bedroom.npz"))
    return edgeda.train(dict(data), steps=700), data["x"][:1000].astype(np.float32)


@pytest.mark.parametrize("where", ["host", "m4", "m55"])
def test_the_int8_part_is_bit_exact_on_real_windows(bedroom, where, tmp_path):
    model, raw = bedroom
    x = GraphNetwork(model.trained.front_end)(torch.from_numpy(raw))[0].contiguous().numpy()
    graph = quantise(deployed_network(model.trained.network), model.trained.ranges)
    expected = reference(graph, write_bare(graph, tmp_path), x)
    np.testing.assert_array_equal(results(tmp_path, x.tobytes(), 11, where, ["-O2"])[0][:, :11], expected)


def test_labels_agree_end_to_end_on_real_windows(bedroom, tmp_path):
    model, raw = bedroom
    export = model.export(tmp_path, int8=True, formats=["c"])
    expected = reference(model.quantised().graph, model.metadata, raw).argmax(1)
    assert np.mean(results(tmp_path, raw.tobytes(), 11, flags=["-O2"])[0][:, :11].argmax(1) == expected) >= 0.995
    assert export.flash <= 200_000 and export.ram <= 96_000


def test_a_turned_sensor_and_a_radios_levels_are_corrected_in_c_too(home, home_model, tmp_path):
    turned = wearer.UPSIDE_DOWN @ wearer.recordings(12, seed=1)[0]
    worn = edgeda.load(Path(__file__).parents[1] / "fixtures" / "model-3.edgeda")
    for model, raw, part in ((worn, turned, "turn"), (home_model, home["x"], "offset")):
        assert part in model.trained.correction
        model.export(tmp_path / part, int8=True, formats=["c"])
        found = results(tmp_path / part, raw.tobytes(), len(model.classes))[0][:, :-1]
        np.testing.assert_allclose(found, model.scores(raw), atol=0.1)
    assert worn.evaluate((turned, np.arange(36) % 3)).accuracy == 1


def data_of(kind, lab):
    x = lab["x"][::3]
    pictures = np.random.default_rng(0).integers(0, 255, (len(x), 60, 50, 3), np.uint8)
    sparse = x * (x > 25)
    options = {
        "csi": x,
        "profile": sparse,
        "imu": x[:, :6],
        "time first": x[:, :4].transpose(0, 2, 1),
        "generic": x[:, 0],
    }
    return {**options, "colour": pictures, "grey": pictures[:, :16, :16, 0]}[kind], lab["y"][::3]


@pytest.mark.parametrize("kind", ["csi", "profile", "imu", "time first", "generic", "colour", "grey"])
def test_every_front_end_under_sanitizers_and_as_cpp(kind, lab, tmp_path):
    x, y = data_of(kind, lab)
    model = edgeda.train((x, y), steps=20)
    model.export(tmp_path, int8=True, formats=["c"])
    x = x[::4].astype(np.float32)
    found, _ = results(tmp_path, np.concatenate([x, 0 * x[:1], np.nan * x[:1], 1e30 * x[:1]]).tobytes(), 5)
    np.testing.assert_allclose(found[:-3, :5], model.quantised().scores(x), atol=0.05)
    assert np.isfinite(found).all()
    need(shutil.which("c++"), "needs a C++ compiler")
    subprocess.run(["c++", *STRICT, "-fsyntax-only", "-x", "c++", "model.c"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["m4", "m55"])
@pytest.mark.parametrize("flags", [["-O0", "-std=c99"], ["-Os", "-x", "c++"]])
def test_the_tuned_kernels_build_with_other_flags(home_model, name, flags, tmp_path):
    home_model.export(tmp_path, int8=True, formats=["c"])
    subprocess.run(
        [f"{core(name).tools}gcc", *core(name).flags, *STRICT, *flags, "-c", "model.c"], cwd=tmp_path, check=True
    )


def test_streaming_equals_one_call_per_window(home_model, home, tmp_path):
    home_model.export(tmp_path, int8=True, formats=["c"])
    frames = np.concatenate(home["x"][::30], 1)
    windows = np.lib.stride_tricks.sliding_window_view(frames, 100, 1)[:, ::7].swapaxes(0, 1)
    streamed = results(tmp_path, frames.T.tobytes(), 5, flags=["-O1", "-DFRAMES"])[0]
    np.testing.assert_array_equal(streamed, results(tmp_path, windows.tobytes(), 5, flags=["-O1"])[0])


def test_the_standalone_path_matches_run_on_real_captures(tmp_path):
    edgeda.train(real_data("csi/raw/esp32_exercise/day1"), steps=300, seed=1, reading=edgeda.Reading(2)).export(
        tmp_path, int8=True, formats=["c", "tflite"]
    )
    takes = sorted(real_data("csi/raw/esp32_exercise/day2").glob("*/*.csv"))
    (tmp_path / "capture").write_bytes(content := b"".join(take.read_bytes() for take in takes))
    model = edgeda.load(tmp_path / "model.tflite")
    expected = [(d.likeliest, d.label == "unknown") for d in edgeda.run(model, tmp_path / "capture")]
    frames = [frame for frame in decode(content)[0] if frame.intact and frame.sender.endswith(":01")]
    packed = b"".join(
        struct.pack("<Ii", f.time_us % 2**32, int(f.channel_map.positions[0] == 6)) + f.values.astype(np.int8).tobytes()
        for f in frames
    )
    found, unknown = results(tmp_path, packed, 3, flags=[*SANITIZED, "-DRADIO"])
    labels = [(model.classes[k], bool(flag)) for k, flag in zip(found[:, :3].argmax(1), unknown, strict=True)]
    assert len(set(expected)) > 2 and np.mean([a == b for a, b in zip(labels, expected, strict=True)]) >= 0.99


def test_two_models_link_and_class_names_stay_text(home_model, lab_model, tmp_path):
    names = ('a"); exit(1); //', "*/ \\ ??/", "línea\n1", "%s", "转")
    metadata = replace(home_model.metadata, classes=Classes(names, (0, 1, 2, 3, 4)))
    edgeda.Model(replace(home_model.trained, metadata=metadata)).export(
        tmp_path, int8=True, formats=["c"], prefix="one"
    )
    lab_model.export(tmp_path, int8=True, formats=["c"], prefix="two")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "one.h"\n#include "two.h"\n'
        'int main(void) { for (int k = 0; k < ONE_CLASSES; k++) printf("%s|", one_class_names[k]);\n'
        "return !(one_self_test() && two_self_test()); }\n"
    )
    need(shutil.which("cc"), "needs a C compiler")
    subprocess.run(
        ["cc", *STRICT, "-std=c99", "one.c", "two.c", "main.c", "-lm", "-o", "both"], cwd=tmp_path, check=True
    )
    assert subprocess.check_output(tmp_path / "both").decode() == "|".join(names) + "|"
    with pytest.raises(InputError, match="not a C name"):
        lab_model.export(tmp_path, int8=True, formats=["c"], prefix="../x")


def test_the_self_test_fails_on_a_wrong_table(home_model, tmp_path):
    home_model.export(tmp_path, int8=True, formats=["c"])
    source = (tmp_path / "model.c").read_text()
    at = source.index("static const int8_t")
    (tmp_path / "model.c").write_text(source[:at] + source[at : at + 8000].replace(",-", ",") + source[at + 8000 :])
    with pytest.raises(subprocess.CalledProcessError, match=r"\./batch"):
        results(tmp_path, b"", 5, flags=[])


@pytest.mark.parametrize("name", qemu.CORES)
def test_bench_and_evaluate_through_the_firmware(name, cli, files, home, home_model, tmp_path):
    export = home_model.export(tmp_path, int8=True, formats=["c"])
    np.savez("few.npz", x=home["x"][::75], y=home["y"][::75])
    with qemu.booted(core(name), tmp_path) as port:
        report = json.loads(cli("bench", files / "model.tflite", "--port", port, "--json").out)
        scored = json.loads(cli("evaluate", files / "model.edgeda", "--data", "few.npz", "--port", port, "--json").out)
        other = cli("bench", files / "lab.edgeda", "--port", port)
    window, stream, network = (row["instructions"] for row in report["results"])
    assert window > stream > network > 0 and all(row["median_us"] is None for row in report["results"])
    assert report["emulated"] and report["largest_score_difference"] < 0.06
    assert 0.9 * export.ram < report["ram"] <= export.ram
    assert name != "m4" or 0.9 * export.flash < report["flash"] <= export.flash
    assert (scored["samples"], scored["agreement"]) == (2, 1)
    assert other.code == 2 and "another model" in other.err
