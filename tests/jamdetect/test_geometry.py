import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.geometry import Geometry, parse_geometry

UNIT_WAVELENGTH_HZ = 299_792_458.0


def test_broadside_source_has_equal_phases_on_linear_array():
    assert np.allclose(Geometry.linear(4, 0.37).compute_steering_vectors(0, UNIT_WAVELENGTH_HZ), 1)


def test_antenna_nearer_to_source_leads_in_phase():
    left, right = Geometry.linear(2, 0.5).compute_steering_vectors(30, UNIT_WAVELENGTH_HZ)
    assert np.angle(right / left) == pytest.approx(np.pi * np.sin(np.radians(30)))


def test_circle_starts_at_the_front_and_runs_clockwise():
    positions = parse_geometry("circular:2", 4).positions_m
    assert np.allclose(positions, [(0, 2), (2, 0), (0, -2), (-2, 0)])


def test_steering_vectors_broadcast_over_bearings():
    circle = Geometry.circular(5, 0.3)
    steering_vectors = circle.compute_steering_vectors([[10, 20, 30]], 1e9)
    assert steering_vectors.shape == (1, 3, 5)
    assert np.allclose(steering_vectors[0, 1], circle.compute_steering_vectors(20, 1e9))


@pytest.mark.parametrize("antennas", [2, 3, 8])
def test_half_wave_array_has_half_wavelength_spacing(antennas):
    first, second, *_ = np.array(
        Geometry.with_half_wavelength_spacing(antennas, UNIT_WAVELENGTH_HZ).positions_m
    )
    assert np.linalg.norm(first - second) == pytest.approx(0.5)


@pytest.mark.parametrize(
    "text",
    [
        "0 0\n0.17 -1\n",
        "name;y_m;x_m;\nleft;0;0;\nright;−1;0,17;\n",
        "\ufeffx,y\r\n0,0\r\n0.17, -1\r\n,\r\n",
        '"X (m)","Y (m)","Z (m)"\n"0","0","2"\n"1.7e-1","-1","2"',
        "# mast\n\n  0\t0  # left\n.17\t-1\t\n",
    ],
)
def test_positions_do_not_depend_on_csv_dialect(tmp_path, text):
    (path := tmp_path / "array.csv").write_bytes(text.encode())
    assert parse_geometry(str(path), 2).positions_m == ((0, 0), (0.17, -1))


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"1 0 0\n2 0.17 0\n", "need a header"),
        (b"x_mm,y_mm\n0,0\n170,0\n", "in meters"),
        (b"0 0\n0,17 0\n", "line 2"),
        (b"0 0\n0,17\t0,5\n", "line 2"),
        (b"0 0\n1\n", "line 2"),
        (b"0 0\nnan 0\n", "not finite"),
        (b"0 0\n", "1 antenna"),
        (b"", "no positions"),
        ("0 0\n1 0".encode("utf-16"), "UTF-8"),
        (b" " * 70_000, "over 64 kB"),
    ],
    ids=range(10),
)
def test_invalid_positions_file_is_rejected_with_cause(tmp_path, content, expected_message):
    (path := tmp_path / "array.txt").write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        parse_geometry(str(path), 2)


@pytest.mark.parametrize("text", ["linear", "linear:0", "linear:17cm", "circular:inf", "ring:1"])
def test_invalid_array_specification_is_rejected(text):
    with pytest.raises(InputError, match="linear:"):
        parse_geometry(text, 4)


@given(st.text(alphabet='0123456789.,;-e #xy"\t\n', max_size=40))
def test_arbitrary_text_is_parsed_or_rejected(tmp_path_factory, text):
    (path := tmp_path_factory.mktemp("array") / "array.txt").write_text(text)
    try:
        geometry = parse_geometry(str(path), 1)
    except InputError:
        return
    assert np.isfinite(geometry.positions_m).all()
