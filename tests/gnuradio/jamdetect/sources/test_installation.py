"""Nothing is installed here: the package managers are stubs."""

import os
import shutil
import subprocess
import sys

import pytest

from gnuradio.jamdetect.sources import installation
from jamdetect.doctor import radios
from jamdetect.doctor.usb import UsbRadio
from support.companion import ROOT

pytest.importorskip("gnuradio.soapy")
pytest.importorskip("gnuradio.uhd")


@pytest.fixture
def attached_radios(monkeypatch):
    """The list of attached radios on a Debian system whose only driver is HackRF's."""
    attached = []
    monkeypatch.setattr(installation, "find_usb_radios", lambda: attached)
    monkeypatch.setattr(installation, "list_soapy_drivers", lambda: {"hackrf": "0.3.4"})
    monkeypatch.setattr(installation, "_find_image_downloader", lambda: None)
    monkeypatch.setattr(installation, "_find_b200_images", lambda: None)
    for module in (installation, radios):
        monkeypatch.setattr(module, "find_package_manager", lambda: "apt")
    return attached


@pytest.mark.usefixtures("attached_radios")
@pytest.mark.parametrize(
    ("source", "expected_steps"),
    [
        ("soapy:serial=1, driver=rtlsdr", ["apt soapysdr-module-rtlsdr"]),
        ("soapy:driver=hackrf", []),
        ("soapy:driver=sdrplay", []),
        ("soapy:driver=unknown", []),
        ("uhd:addr=192.0.2.1", ["apt uhd-host"]),
        ("uhd:type=b200", ["apt uhd-host", "images"]),
    ],
)
def test_only_missing_known_drivers_are_installed(source, expected_steps):
    assert list(installation.list_installation_steps(source)) == expected_steps


def test_attached_radio_without_driver_is_a_problem_with_a_command(attached_radios):
    attached_radios.append(UsbRadio(radios.SOAPY_MODELS["airspy"], "1d50:60a1", ROOT, None))
    command = "sudo apt-get install soapysdr-module-airspy"
    findings = installation.check_gnuradio(attached_radios)
    assert [finding.remedy for finding in findings if finding.status == "problem"] == [command]
    assert installation.describe_missing_soapy_driver("").endswith(command)
    assert installation.describe_missing_soapy_driver("driver=hackrf") is None


@pytest.mark.parametrize("apt_status", [0, 100])
def test_run_script_installs_the_driver_and_then_runs_the_command(tmp_path, apt_status):
    for name in ("run", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    stubs = {
        "python": f'[ "$1" = -m ] && echo "apt driver-for-$3" || exec {sys.executable} "$@"',
        "sudo": 'exec "$@"',
        "apt-get": f'echo "apt-get $*"; exit {apt_status}',
        "jamdetect": 'echo "jamdetect $*"',
    }
    (bin_directory := tmp_path / ".venv/bin").mkdir(parents=True)
    for name, script in stubs.items():
        (bin_directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (bin_directory / name).chmod(0o755)
    script = r"""
        echo "home = /usr/bin" >.venv/pyvenv.cfg
        echo "$(pwd -P) $(sed '/^\[tool\./,$d' pyproject.toml | cksum) with" >.venv/jamdetect-ready
        ./run monitor --rate 1M soapy:x
    """
    environment = {**os.environ, "PATH": f"{bin_directory}:{os.environ['PATH']}"}
    process = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert process.stdout == "jamdetect monitor --rate 1M soapy:x\n"
    assert "--no-install-recommends driver-for-soapy:x\n" in process.stderr
