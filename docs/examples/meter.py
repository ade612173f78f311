"""Makes the data for the meter guide: rendered digits, and the video of a SIMULATED meter.

python docs/examples/meter.py digits FOLDER [FONT.ttf ...]
python docs/examples/meter.py video FILE
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

WIDTH, HEIGHT = 32, 48
FIRST_READING, STEP, FRAMES = 3047, 137, 60


def digits(folder: str, *fonts: str) -> None:
    """Light on dark, in several sizes and weights. Fonts like your meter's help."""
    random = np.random.default_rng(0)
    for digit in "0123456789":
        Path(folder, digit).mkdir(parents=True, exist_ok=True)
        for count in range(60):
            size = int(random.integers(34, 48))
            font = ImageFont.truetype(fonts[count % len(fonts)], size) if fonts else ImageFont.load_default(size)
            picture = Image.new("L", (WIDTH, HEIGHT))
            centre = tuple(np.array([WIDTH, HEIGHT]) / 2 + random.uniform(-2, 2, 2))
            ImageDraw.Draw(picture).text(centre, digit, 255, font, "mm", stroke_width=count % 2)
            picture.save(Path(folder, digit, f"{count}.png"))


def video(file: str) -> None:
    """Four dark digits on a yellowed dial, unevenly lit, out of focus and noisy, at 10 frames a second."""
    random, font = np.random.default_rng(1), ImageFont.load_default(42)
    light = np.linspace(0.55, 1, 200)[None, :, None]
    with open(file, "wb") as out:
        for frame in range(FRAMES):
            picture = Image.new("RGB", (200, 90), (215, 200, 150))
            for place, digit in enumerate(f"{(FIRST_READING + STEP * frame) % 10000:04}"):
                centre = 36 + 40 * place, 44 + random.uniform(-3, 3)
                ImageDraw.Draw(picture).text(centre, digit, (50, 40, 45), font, "mm")
            pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(1.2))) * light + random.normal(
                0, 8, (90, 200, 3)
            )
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(jpeg := io.BytesIO(), "JPEG", quality=60)
            head = f"\r\n--frame\r\nContent-Type: image/jpeg\r\nX-Timestamp: {frame / 10:.6f}\r\n\r\n"
            out.write(head.encode() + jpeg.getvalue())


if __name__ == "__main__":
    {"digits": digits, "video": video}[sys.argv[1]](*sys.argv[2:])
