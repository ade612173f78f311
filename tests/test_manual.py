"""The manual matches the product, and everything that the manual of release 0.2.0 named still works."""

import json
import os
import queue
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.main import get_command

import edgeda
from boards import in_background, posix, serial_board
from edgeda.cli import app
from edgeda.data import simulation
from edgeda.methods import Method, Update
from edgeda.methods.recipe import DEFAULTS, Recipe
from needs import ROOT, need

FOLDERS = ("docs", "models", "datasets", "firmware_tools")
MANUAL = [ROOT / "README.md", *(page for folder in FOLDERS for page in sorted((ROOT / folder).rglob("*.md")))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def code(page):
    """Each line of the page's shell examples, and each piece of inline code."""
    blocks = [block for language, block in FENCED.findall(page.read_text("utf-8")) if language != "python"]
    lines = [line[2:] if line.startswith("$ ") else line for block in blocks for line in block.splitlines()]
    return lines + [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def table(page, heading):
    """The cells of the first table under a heading, row by row, without the backticks."""
    section = prose(ROOT / page).split(f"# {heading}\n")[1]
    rows = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip().replace("`", "") for cell in row.split("|")[1:-1]] for row in rows]


@pytest.fixture(scope="module")
def options():
    """The options of each command. Those of `edgeda` itself are under the empty name."""
    program = get_command(app)
    return {
        name: {"--help"} | {flag for option in command.params for flag in option.opts if flag.startswith("--")}
        for name, command in {"": program, **program.commands}.items()
    }


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=page_name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page))
    broken = []
    for link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#\s]+)", prose(ROOT / "README.md"))}
    assert set(MANUAL[1:]) <= linked


@pytest.mark.parametrize("page", MANUAL, ids=page_name)
def test_the_commands_and_options_that_a_page_names_exist(page, options):
    unknown = []
    for text in code(page):
        if call := re.search(r"(?:^|-m )edgeda (\w[\w-]*)?(.*)", text):
            command, rest = call[1] or "", call[2]
        else:
            command, _, rest = text.partition(" ")
        if call or command in options:
            allowed = options.get(command)
        elif text.startswith("--"):
            allowed, rest = set().union(*options.values()), text
        else:  # a name, or the command line of another program
            continue
        if allowed is None or not set(OPTION.findall(rest)) <= allowed:
            unknown.append(text)
    assert not unknown


def test_every_command_and_option_is_in_the_manual(options):
    texts = [text for page in MANUAL for text in code(page)]
    commands = {match[1] for text in texts if (match := re.match(r"edgeda (\w+)", text))}
    named = {option for text in texts for option in OPTION.findall(text)}
    assert options.keys() - commands == {""}
    assert not set().union(*options.values()) - named


def test_the_table_of_settings_gives_every_setting_and_its_defaults():
    rows = {setting: (usual, images) for setting, usual, images, _ in table("docs/methods.md", "Recipes")}
    assert rows.keys() == Recipe.model_fields.keys()
    del rows["front_ends"]  # it refers to a table of its own
    for setting, (usual, images) in rows.items():
        by_kind = {kind.lower(): value for value, kind in re.findall(r"([\w.]+) (\w+)", usual)} | {"image": images}
        for kind, recipe in DEFAULTS.items():
            stated = recipe.changed({setting: by_kind.get(kind) or usual}, "the manual")
            assert stated == recipe, (setting, kind)


def test_the_table_of_front_ends_is_in_the_order_that_they_are_tried():
    rows = table("docs/methods.md", "Front ends")
    for kind, recipe in DEFAULTS.items():
        listed = [name for kinds, name, _ in rows if kind in kinds.split(", ") and name != "photo"]
        assert tuple(listed) == recipe.front_ends


def test_the_settings_in_running_text_exist():
    named = {match[1] for page in MANUAL for text in code(page) if (match := re.match(r"(\w+) = ", text))}
    assert named - Recipe.model_fields.keys() == {"recordable"}  # an attribute of `Method`


# The rest is the contract of release 0.2.0, listed from its manual. Nothing may be taken out of these lists.

READING = "--hop --rate --mac"
TRAINING = "--source --out --method --seed --steps --kind --device --network --recipe --max-flash --max-ram --window"
OPTIONS = {
    "demo": "--out --steps",
    "inspect": f"{READING} --window --plot --out --crop --kind --seconds --baud",
    "record": "--input --label --seconds --repeat --out --countdown --baud",
    "train": f"{TRAINING} {READING}",
    "adapt": f"{TRAINING} {READING} --target --model --labelled --seconds --crop --baud",
    "evaluate": f"{READING} --data --events --port --baud",
    "report": "--source --target --data --compare --out",
    "export": "--int8 --format --out --data --prefix",
    "run": f"{READING} --input --seconds --events --crop --baud",
    "bench": "--seconds --port --baud",
    "replay": "--to --speed --rate --loop",
    "reproduce": "--data --tasks --task --methods --method --seeds --seed --out --steps --network --recipe --device",
}
METHODS = (
    "auto source mobileda aada aada-opposite ccn aada-ccn dual-linear dual-kernel mmd coral dann cdan bsp bsp-cdan "
    "adda mcd wgan"
)
NETWORKS = (
    "cnn1d-large cnn1d cnn1d-small cnn1d-tiny cnn2d-large cnn2d cnn2d-small cnn2d-tiny dann-mnist dann-svhn "
    "resnet18 resnet50 resnet18-frozen resnet50-frozen"
)
FRONT_ENDS = "spectrogram profile inertial standard contrast pixels photo"
RECIPES = "paper-digits paper-photos resnet resnet-frozen"
KINDS = "csi imu image generic"
EXPERIMENTS = "digits imageclef office-home office31 csi imu sensitivity point-clouds stability"
SETTINGS = {
    "steps": [2600],
    "source_share": [0.42],
    "network": ["cnn1d"],
    "front_ends": [["standard"], ["pixels"]],
    "batch": [48],
    "optimiser": ["adam", "sgd"],
    "schedule": ["triangle", "constant", "inverse"],
    "learning_rate": [0.006],
    "adaptation_rate": [0.003],
    "convolution_rate": [1],
    "cached": [False, True],
    "weight_decay": [0.3],
    "label_smoothing": [0.1],
    "augmentation": [1],
    "statistics": ["joint", "target"],
    "gamma": [0.1],
    "margin": [0.5],
    "transfer": [1],
    "regularisation": [0.003],
    "self_training": [1],
    "information": [0.3],
    "rounds": [8],
    "sharpening": [1],
    "balance": [0.9],
}
PYTHON_NAMES = (
    "train adapt Adapter load Model Classifier Board Reading InputError run events alarms bench report reproduce "
    "inspect record replay"
)
SUMMARY = (
    "model method kind seconds front_end source_accuracy adapted decision advice estimated_accuracy estimated_range "
    "agreement"
)
DECISION = "label confidence likeliest novelty drift"
TIMINGS = "results.runtime results.median_us results.p99_us"
JSON_KEYS = {
    "train --source bars.npz --steps 2": SUMMARY,
    "adapt --source bars.npz --target bars.npz --steps 2": SUMMARY,
    "adapt --source bars.npz --target bars.npz --target absent.npz --steps 2": (
        " ".join(f"models.{key}" for key in SUMMARY.split()) + " failed.target failed.error"
    ),
    "evaluate {files}/model.edgeda --data {files}/home.npz --events wave": (
        "accuracy macro_f1 samples classes recall.wave confusion false_alarms hours false_alarms_per_hour occurrences "
        "caught"
    ),
    "inspect {files}/lab.npz": "format kind rate_hz samples shape classes groups",
    "inspect wave.csv": "format kind rate_hz frames damaged drops transmitters channels seconds holes",
    "run {files}/model.tflite --input wave.csv": f"{DECISION} seconds",
    "run {files}/model.tflite --input {files}/home.npz --events wave": "event time",
    "run {bars_model} --input bar.png --crop 0,0,8,8 --crop 8,8,8,8": f"{DECISION} regions",
    "export {bars_model} --int8": "files sizes agreement macs flash ram micro_arena",
    "bench {files}/model.onnx --seconds 0": TIMINGS,
    "report {bars_model} --source bars.npz --target bars.npz --data bars.npz": (
        "report verdict classes models.name models.singular_values models.corresponding_angles models.a_distance "
        "models.joint_error models.accuracy"
    ),
    "reproduce digits --data . --tasks mnist-usps --methods aada --seeds 0 --steps 2": (
        "table plot notes ran rows.method rows.status rows.seeds rows.cells.MNIST→USPS.published "
        "rows.cells.MNIST→USPS.mean rows.cells.MNIST→USPS.deviation"
    ),
}


class MeanMatching(Method):
    """The example of a user's method."""

    recordable = False

    def model_loss(self, step):
        gap = step.source.features.mean(0) - step.target.features.mean(0)
        return super().model_loss(step) + 0.1 * gap.square().sum()


@pytest.fixture(scope="module")
def bars_model(bars, tmp_path_factory):
    path = tmp_path_factory.mktemp("bars") / "bars.edgeda"
    edgeda.train(bars, network="cnn2d-tiny", steps=2).save(path)
    return path


@pytest.fixture
def inputs(cli, bars):
    """Writes small inputs into the folder in which `cli` runs."""
    x, y = bars
    for name in ("bars", "mnist_train", "usps_train", "usps_test"):
        np.savez(name, x=x, y=y)
    Image.fromarray(x[0]).save("bar.png")
    Path("wave.csv").write_bytes(simulation.home().capture("wave", 110))


def key_paths(value, prefix=""):
    """The keys of a JSON value at every depth, such as `results.runtime`."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {path for key, item in items for path in (prefix + key, *key_paths(item, f"{prefix}{key}."))}


def missing_keys(keys, finished):
    assert finished.out, finished.err
    return set(keys.split()) - key_paths(json.loads(finished.out.splitlines()[0]))


@pytest.mark.parametrize("command", OPTIONS)
def test_the_commands_of_0_2_keep_their_options(command, options):
    assert {"--json", *OPTIONS[command].split()} <= options[command]


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("adapt --source bars.npz --target bars.npz --method absent", METHODS),
        ("train --source bars.npz --network absent", NETWORKS),
        ("train --source bars.npz --recipe absent", RECIPES),
        ("train --source bars.npz --recipe absent.toml", FRONT_ENDS),
        ("train --source bars.npz --kind absent", KINDS),
        ("export {bars_model} --format absent", "onnx tflite c"),
        ("reproduce absent", EXPERIMENTS),
    ],
    ids=["methods", "networks", "recipes", "front ends", "kinds", "formats", "experiments"],
)
def test_the_names_of_0_2_are_still_offered(cli, inputs, bars_model, command, names):
    Path("absent.toml").write_text('front_ends = ["absent"]')
    refusal = cli(*(word.format(bars_model=bars_model) for word in command.split())).err
    offered = re.search(r"(?:Choose from|one of) (.*)", refusal)[1]
    assert not set(names.split()) - set(re.findall(r"[\w-]+", offered))


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_settings_of_0_2_take_their_values(setting):
    for value in SETTINGS[setting]:
        assert DEFAULTS["generic"].changed({setting: value}, "0.2").model_dump(mode="json")[setting] == value


@pytest.mark.parametrize("command", JSON_KEYS)
def test_the_json_keys_of_0_2_are_printed(cli, inputs, files, bars_model, command):
    words = [word.format(files=files, bars_model=bars_model) for word in command.split()]
    assert not missing_keys(JSON_KEYS[command], cli(*words, "--json"))


@posix
@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("run {files}/model.tflite", f"{DECISION} seconds delay_ms"),
        ("record --out takes --countdown 0", "takes.file takes.frames"),
    ],
    ids=["run", "record"],
)
def test_the_json_keys_of_0_2_are_printed_for_a_live_input(cli, files, command, keys):
    words = [word.format(files=files) for word in command.split()]
    with serial_board([simulation.home().capture("wave", 110)] * 100, pause=0.1) as port:
        assert not missing_keys(keys, cli(*words, "--input", port, "--seconds", 0.5, "--json"))


@posix
def test_the_json_keys_and_python_names_of_0_2_work_on_a_board(cli, inputs, bars, bars_model):
    import tty

    need(shutil.which("cc"), "needs a C compiler")
    assert cli("export", bars_model, "--int8", "--format", "c", "--format", "onnx", "--out", ".").code == 0
    firmware = ROOT / "firmware_tools/inference"
    sources = ["model.c", firmware / "serve.c", ROOT / "tests/firmware/host_port.c"]
    subprocess.run(["cc", "-I.", "-I", firmware, *sources, "-lm", "-o", "firmware"], check=True)
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    port = os.ttyname(theirs)
    with subprocess.Popen(["./firmware"], stdin=ours, stdout=ours) as process:
        try:
            timed = cli("bench", bars_model, "--port", port, "--seconds", 0, "--json")
            scored = cli("evaluate", bars_model, "--data", "bars.npz", "--port", port, "--json")
            with edgeda.Board(edgeda.load("model.onnx"), port) as board:
                assert isinstance(board, edgeda.Classifier) and board.predict(bars[0][:2]).shape == (2,)
                assert board.bench(0).results[0].median_us > 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert not missing_keys(f"{TIMINGS} results.instructions emulated flash ram agreement", timed)
    assert not missing_keys("accuracy agreement", scored)


@pytest.mark.parametrize("name", PYTHON_NAMES.split())
def test_the_python_names_of_0_2_are_public(name):
    assert name in edgeda.__all__ and callable(getattr(edgeda, name))


def test_the_python_names_of_0_2_use_a_model(home_model, lab, home, files, tmp_path):
    assert "Adapted" in home_model.summary.decision
    assert 0 < edgeda.adapt(None, lab, model=home_model, steps=40).summary.estimated_accuracy <= 1
    home_model.save(tmp_path / "model.edgeda")
    home_model.export(tmp_path / "export", int8=True)
    model, exported = edgeda.load(tmp_path / "model.edgeda"), edgeda.load(tmp_path / "export/model.tflite")
    assert isinstance(model, edgeda.Model) and not isinstance(exported, edgeda.Model)
    x, y = home["x"][::5], home["classes"][home["y"][::5]]
    for classifier in (model, exported):
        assert isinstance(classifier, edgeda.Classifier) and classifier.classes == simulation.GESTURES
        scores, novelty = classifier.outputs(x)
        assert (classifier.scores(x) == scores).all() and novelty.shape == (len(x),)
        assert classifier.evaluate((x, y)).accuracy == pytest.approx(np.mean(classifier.predict(x) == y))
    decisions = list(edgeda.run(exported, files / "home.npz"))
    assert {decision.label for decision in edgeda.events(exported, decisions, "wave")} == {"wave"}
    assert edgeda.alarms(exported, home, "wave").occurrences == 30
    assert edgeda.bench(exported, 0).median_us > 0
    assert edgeda.inspect(files / "home.npz").samples == 150
    with pytest.raises(edgeda.InputError):
        edgeda.load(files / "home.npz")


def test_the_python_names_of_0_2_make_a_model(bars, tmp_path, caplog):
    x, _ = bars
    settings = {"recipe": {"steps": 4}, "network": "cnn2d-tiny", "reading": edgeda.Reading(window=2, seconds=120)}
    with caplog.at_level("INFO", "edgeda"):
        adapter = edgeda.Adapter([bars, bars], checkpoints=tmp_path, **settings)
        trained, adapted = adapter.train(), adapter.adapt(x)
    assert "edgeda" in {record.name for record in caplog.records}
    assert any(tmp_path.iterdir())
    adapter.clear_checkpoints()
    assert not tmp_path.exists() or not any(tmp_path.iterdir())
    without_source = edgeda.adapt(None, x, model=trained, labelled=bars)
    assert all(isinstance(model, edgeda.Model) for model in (trained, adapted, without_source))


def test_a_method_written_for_0_2_can_override_its_loss_or_its_updates(bars):
    class ByUpdates(MeanMatching):
        def updates(self):
            return [Update(self.task.network.parameters(), lambda step: Method.model_loss(self, step))]

    settings = {"steps": 6, "network": "cnn2d-tiny", "recipe": {"check_shares": False}}
    plain, matched, by_updates = (
        edgeda.adapt(bars, 255 - bars[0], method=method, **settings).scores(bars[0])
        for method in (Method, MeanMatching, ByUpdates)
    )
    assert (matched != plain).any() and (by_updates == plain).all()
    assert Method.recordable is True


@posix
def test_the_python_names_of_0_2_record_what_they_replay(inputs):
    ports = queue.Queue()
    with in_background(lambda over: edgeda.replay("wave.csv", "pty", ready=ports.put)):
        (take,) = edgeda.record(ports.get(timeout=5), "takes", seconds=0.3, countdown=0)
    assert edgeda.inspect(take.file).frames == take.frames > 0
