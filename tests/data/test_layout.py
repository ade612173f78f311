import numpy as np
import pytest
from PIL import Image

from edgeda import InputError
from edgeda.data.conform import conform, resize_matrix
from edgeda.data.layout import Layout, layout_of
from edgeda.data.windows import Windows
from needs import real_data

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("csi/bjtu_rooms/bedroom", "csi"),
        ("csi/espfi/people_1to4", "csi"),
        ("csi/widar3_bvp/office", "csi"),
        ("csi/wiar_height/height_060cm", "csi"),
        ("imu/hhar/subject_0", "imu"),
        ("imu/uci_har/subject_02", "imu"),
        ("images/usps_test", "image"),
        ("images/mnistm_test", "image"),
    ],
)
def test_real_sets_are_recognised_from_x_alone(name, kind):
    assert layout_of(Windows.checked(np.load(real_data(f"{name}.npz"))["x"], name)).kind == kind


@pytest.mark.parametrize(
    ("x", "kind", "canonical"),
    [
        (RANDOM.normal(size=(4, 52, 90)) * 1j, "csi", (52, 90)),
        (RANDOM.normal(size=(4, 3, 30, 90)) * 1j, "csi", (90, 90)),
        (RANDOM.normal(size=(4, 64, 90)), "generic", (64, 90)),
        (RANDOM.normal(size=(4, 128, 6)).cumsum(1), "imu", (6, 128)),
        (RANDOM.normal(size=(4, 500)), "generic", (1, 500)),
        (RANDOM.random((4, 3, 20, 30)), "image", (3, 20, 30)),
        (RANDOM.random((4, 20, 30, 1)), "image", (1, 20, 30)),
    ],
)
def test_axes_are_recognised(x, kind, canonical):
    layout = layout_of(Windows.checked(x, ""))
    assert (layout.kind, layout.canonical) == (kind, canonical)


def test_swapped_axes_show_both_shapes():
    with pytest.raises(InputError, match="home: windows are 250 × 90 but lab has 90 × 250.*Swap"):
        conform(Windows(np.ones((2, 250, 90)), "home"), Layout("csi", (90, 250)), None, "lab")


def test_another_rate_is_resampled_if_the_windows_last_as_long():
    def tone(rate):
        return np.sin(2 * np.pi * (np.arange(2 * rate) + 0.5) / rate)[None, None]

    found = conform(Windows(tone(100), "", rate_hz=100), Layout("imu", (1, 100)), 50, "")
    np.testing.assert_allclose(found.x, tone(50), atol=0.03)
    with pytest.raises(InputError, match="last 1 s at 100 Hz but lab has 2 s at 50 Hz"):
        conform(Windows(tone(50), "", rate_hz=100), Layout("imu", (1, 100)), 50, "lab")


@pytest.mark.parametrize("size", [7, 40])
def test_resizing_equals_pillows(size):
    picture = RANDOM.random((16, 16), np.float32)
    expected = Image.fromarray(picture).resize((size, size), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resize_matrix(16, size) @ picture @ resize_matrix(16, size).T, expected, atol=1e-5)


def test_pictures_are_brought_to_the_models_size_colours_and_scale():
    grey = Windows(np.full((2, 16, 16), 0.5), "")
    found = conform(grey, Layout("image", (32, 24, 3), True, 255.0), None, "")
    np.testing.assert_allclose(found.x, np.full((2, 32, 24, 3), 127.5), atol=1e-3)
