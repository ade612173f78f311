"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeda import atomic
from edgeda.devices.links import BAUD
from edgeda.errors import InputError

if TYPE_CHECKING:
    from edgeda.data.cutting import Reading

DEFAULT_MODEL = Path("model.edgeda")

ModelFile = Annotated[Path, Argument(metavar="[MODEL]", help="An .edgeda file, or an exported .onnx or .tflite.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Kind = Annotated[str | None, Option(help="csi, imu, image or generic. By default it is told from the data.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same model on the same machine.")]
Steps = Annotated[int | None, Option(min=1, help="Training steps in all. The default depends on the kind.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Network = Annotated[str | None, Option(help="A built-in network, or your own as file.py:Class.")]
Method = Annotated[str, Option(help="auto, source, a paper's such as aada or dann, or your own as file.py:Class.")]
RecipeFile = Annotated[
    Path | None, Option(metavar="FILE.toml", help="Changes to the settings, or a name such as paper-digits.")
]

Window = Annotated[str | None, Option(help="Seconds (2, 500ms) or frames (200f). By default the shortest take.")]
Hop = Annotated[str | None, Option(help="From one window to the next. By default a tenth of a window.")]
Rate = Annotated[float | None, Option(help="Frames per second to resample to, or of data without a clock.")]
Crops = Annotated[list[str] | None, Option(metavar="X,Y,W,H", help="A region of camera frames; may be repeated.")]
Seconds = Annotated[float | None, Option(help="How long to listen to a live input.")]
Baud = Annotated[int, Option(help="Of a serial port.")]
Sender = Annotated[str | None, Option(help="The transmitter to use. By default the one that sends most.")]
Port = Annotated[str | None, Option(help="Use the board at this serial port, which runs the inference firmware.")]
MaxFlash = Annotated[str | None, Option(help="Pick a network whose C code fits this much flash, such as 64k.")]
MaxRam = Annotated[str | None, Option(help="Pick a network whose C code fits this much RAM, such as 32k.")]
Events = Annotated[str | None, Option(metavar="CLASS", help="Count each occurrence of this class as one event.")]


def reading(
    window: str | None,
    hop: str | None,
    rate: float | None,
    crops: list[str] | None = None,
    seconds: float | None = None,
    baud: int = BAUD,
    mac: str | None = None,
) -> "Reading":
    from edgeda.data.cutting import Reading, parse_box

    return Reading(window, hop, rate, tuple(map(parse_box, crops or ())), seconds, baud, mac)


def listed(values: list[str] | None) -> list[str]:
    """Of an option that may be repeated, or hold commas."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def look_over(*addresses: str) -> None:
    from edgeda.data import inputs

    inputs.look_over(*addresses)


def check_out(out: Path, *inputs: str | Path | None) -> None:
    if out.exists() and any(name and Path(name).exists() and out.samefile(name) for name in inputs):
        raise InputError(f"{out}: is also an input, and would be lost. Give another --out.")
    atomic.check_writable(out)
