"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_MODEL = Path("model.edgeda")

ModelFile = Annotated[Path, Argument(metavar="[MODEL]", help="An .edgeda file, or an exported .onnx or .tflite.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Kind = Annotated[str | None, Option(help="csi, imu, image or generic. By default it is told from the data.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same model on the same machine.")]
Steps = Annotated[int | None, Option(min=1, help="Training steps in all. The default depends on the kind.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Network = Annotated[str | None, Option(help="A built-in network, or your own as file.py:Class.")]
Method = Annotated[str, Option(help="auto, source, aada, another built-in method, or your own as file.py:Class.")]
RecipeFile = Annotated[Path | None, Option(metavar="FILE.toml", help="Changes to the training settings.")]
