"""The known radios, and the packages that hold their drivers."""

import shlex
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

PackageManager = Literal["apt", "conda"]


@dataclass(frozen=True)
class RadioModel:
    """A family of radios.

    Attributes:
        driver: The `driver` argument of SoapySDR.
        usb_ids: Each is `vendor:product`.
        driver_url: The driver's source code, for a system that has no package of it.
    """

    name: str
    driver: str
    usb_ids: tuple[str, ...]
    driver_url: str
    apt_packages: tuple[str, ...] = ()
    conda_packages: tuple[str, ...] = ()

    def get_packages(self, manager: PackageManager | None) -> tuple[str, ...]:
        return {"apt": self.apt_packages, "conda": self.conda_packages, None: ()}[manager]


def _make_soapy_model(name: str, driver: str, repository: str, *usb_ids: str) -> RadioModel:
    packages = (f"soapysdr-module-{driver}",)
    url = f"https://github.com/pothosware/{repository}"
    return RadioModel(name, driver, usb_ids, url, packages, packages)


SOAPY_MODELS = {
    model.driver: model
    for model in (
        _make_soapy_model("RTL-SDR", "rtlsdr", "SoapyRTLSDR", "0bda:2832", "0bda:2838"),
        _make_soapy_model("HackRF", "hackrf", "SoapyHackRF", "1d50:6089", "1d50:604b"),
        _make_soapy_model("Airspy", "airspy", "SoapyAirspy", "1d50:60a1"),
        _make_soapy_model("bladeRF", "bladerf", "SoapyBladeRF", "2cf0:5246", "2cf0:5250"),
        RadioModel(
            "LimeSDR",
            "lime",
            # The LimeSDR Mini has the ID of FTDI's FT601, which other devices share.
            ("1d50:6108",),
            "https://github.com/myriadrf/LimeSuite",
            ("soapysdr-module-lms7", "limesuite-udev"),
            ("soapysdr-module-lms7",),
        ),
        RadioModel(
            "Pluto",
            "plutosdr",
            ("0456:b673",),
            "https://github.com/pothosware/SoapyPlutoSDR",
            conda_packages=("soapysdr-module-plutosdr",),
        ),
        RadioModel(
            "SDRplay",
            "sdrplay",
            ("1df7:2500", "1df7:3000", "1df7:3010", "1df7:3020", "1df7:3030"),
            "https://github.com/pothosware/SoapySDRPlay3",
        ),
        _make_soapy_model("SoapyRemote", "remote", "SoapyRemote"),
    )
}
# Debian's `uhd-host` has the udev rules and the image downloader.
USRP_B200 = RadioModel(
    "USRP B2xx",
    "uhd",
    ("2500:0020", "2500:0021", "2500:0022", "3923:7813", "3923:7814"),
    "https://github.com/EttusResearch/uhd",
    ("uhd-host",),
    ("uhd",),
)


def find_package_manager() -> PackageManager | None:
    """Return the package manager of the Python under this environment, and so of its GNU Radio."""
    if Path(sys.base_prefix, "conda-meta").is_dir():
        return "conda"
    return "apt" if shutil.which("apt-get") else None


def format_install_command(packages: Iterable[str]) -> str:
    if find_package_manager() == "conda":
        prefix = ["conda", "install", "-p", sys.base_prefix, "-c", "conda-forge"]
    else:
        prefix = ["sudo", "apt-get", "install"]
    return shlex.join([*prefix, *packages])


def describe_driver_installation(model: RadioModel) -> str:
    """Return the command that installs the driver, or where its source code is."""
    packages = model.get_packages(find_package_manager())
    return format_install_command(packages) if packages else f"build {model.driver_url}"
