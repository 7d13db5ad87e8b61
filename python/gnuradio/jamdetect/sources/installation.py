"""Which drivers this GNU Radio has. No device is opened, and none is searched for on the network.

As a script with a SOURCE argument, it prints the installation steps that `./run` performs for it.
"""

import ctypes
import importlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from gnuradio import gr

from jamdetect.doctor.finding import Finding, Status
from jamdetect.doctor.radios import (
    SOAPY_MODELS,
    USRP_B200,
    RadioModel,
    describe_driver_installation,
    find_package_manager,
    format_install_command,
)
from jamdetect.doctor.usb import UsbRadio, find_usb_radios

B200_IMAGE_NAMES = ("usrp_b200_fw.hex", "usrp_b200_fpga.bin", "usrp_b210_fpga.bin")
IMAGE_DOWNLOADER = "uhd_images_downloader"
DOWNLOAD_IMAGES_COMMAND = f"{IMAGE_DOWNLOADER} -t b2xx"


class _Kwargs(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("keys", ctypes.POINTER(ctypes.c_char_p)),
        ("values", ctypes.POINTER(ctypes.c_char_p)),
    )


def parse_device_arguments(address: str) -> dict[str, str]:
    """Return the pairs of `key=value,key=value`."""
    pairs = (pair.partition("=") for pair in address.split(","))
    return {key.strip(): value.strip() for key, _, value in pairs}


def list_soapy_drivers() -> dict[str, str]:
    """Return the version of each SoapySDR driver that loads, by its name."""
    from gnuradio.soapy import soapy_python

    # gr-soapy has no binding for this. Its dependencies include the right SoapySDR library.
    library = ctypes.CDLL(soapy_python.__file__)
    library.SoapySDR_listModules.restype = ctypes.POINTER(ctypes.c_char_p)
    library.SoapySDR_getLoaderResult.restype = _Kwargs
    library.SoapySDR_getModuleVersion.restype = ctypes.c_char_p
    library.SoapySDR_loadModules()
    module_count, versions = ctypes.c_size_t(), {}
    paths = library.SoapySDR_listModules(ctypes.byref(module_count))
    for path in paths[: module_count.value]:
        errors = library.SoapySDR_getLoaderResult(path)
        for index in range(errors.size):
            if not errors.values[index]:
                version = library.SoapySDR_getModuleVersion(path)
                versions[errors.keys[index].decode()] = version.decode()
    return versions


def describe_missing_soapy_driver(address: str) -> str | None:
    """Return why no installed driver can serve `address`, with the remedy, or None if one may."""
    name, installed = parse_device_arguments(address).get("driver"), list_soapy_drivers()
    if name and name not in installed and name not in SOAPY_MODELS:
        known_names = ", ".join(sorted({*installed, *SOAPY_MODELS}))
        return f"no SoapySDR driver {name!r} is installed; known drivers are {known_names}"
    for model in _find_missing_models(address):
        remedy = describe_driver_installation(model)
        return f"the SoapySDR driver {model.driver!r} is not installed: {remedy}"
    return None if installed else "no SoapySDR driver is installed: see `jamdetect doctor`"


def _find_missing_models(address: str) -> list[RadioModel]:
    """Return the model that `address` names, or else the attached ones, if they have no driver."""
    name = parse_device_arguments(address).get("driver")
    names = {name} if name else {radio.model.driver for radio in find_usb_radios()}
    missing_names = (names & SOAPY_MODELS.keys()) - list_soapy_drivers().keys()
    return [SOAPY_MODELS[name] for name in sorted(missing_names)]


def _find_image_downloader() -> str | None:
    return shutil.which(IMAGE_DOWNLOADER) or shutil.which(
        IMAGE_DOWNLOADER, path=Path(sys.base_prefix, "bin")
    )


def _find_b200_images() -> Path | None:
    """Return the directory that has the images, searching as UHD does."""
    prefixes = {gr.prefix(), sys.base_prefix, "/usr/local"}
    directories = [
        *filter(None, os.environ.get("UHD_IMAGES_DIR", "").split(os.pathsep)),
        *(f"{prefix}/share/uhd/images" for prefix in sorted(prefixes)),
    ]
    for directory in map(Path, directories):
        if all((directory / name).is_file() for name in B200_IMAGE_NAMES):
            return directory
    return None


def _try_import(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def check_gnuradio(radios: list[UsbRadio]) -> Iterator[Finding]:
    """Check GNU Radio and its drivers. A missing driver is a problem if `radios` needs it."""
    attached_models = {radio.model for radio in radios}
    yield Finding("ok", "GNU Radio", f"{gr.version()}, in {gr.prefix()}")
    yield from _check_soapy_drivers(attached_models)
    yield from _check_uhd(USRP_B200 in attached_models)


def _check_soapy_drivers(attached_models: set[RadioModel]) -> Iterator[Finding]:
    if _try_import("gnuradio.soapy") is None:
        yield Finding("missing", "SoapySDR", "this GNU Radio was built without it")
        return
    versions = list_soapy_drivers()
    for name, model in SOAPY_MODELS.items():
        subject = f"{model.name} driver"
        if name in versions:
            yield Finding("ok", subject, f"soapy:driver={name} {versions[name]}".strip())
        else:
            remedy = describe_driver_installation(model)
            is_needed = model in attached_models
            yield Finding("problem" if is_needed else "missing", subject, "not installed", remedy)
    if other_names := sorted(versions.keys() - SOAPY_MODELS.keys()):
        yield Finding("ok", "Other drivers", ", ".join(other_names))


def _check_uhd(is_b200_attached: bool) -> Iterator[Finding]:
    if (uhd := _try_import("gnuradio.uhd")) is None:
        yield Finding("missing", "UHD", "this GNU Radio was built without it")
        return
    yield Finding("ok", "UHD", uhd.get_version_string())
    if directory := _find_b200_images():
        yield Finding("ok", "B2xx images", str(directory))
        return
    manager = find_package_manager()
    remedy = DOWNLOAD_IMAGES_COMMAND if manager == "conda" else f"sudo {DOWNLOAD_IMAGES_COMMAND}"
    if not _find_image_downloader() and (packages := USRP_B200.get_packages(manager)):
        remedy = f"{format_install_command(packages)} && {remedy}"
    status: Status = "problem" if is_b200_attached else "missing"
    yield Finding(status, "B2xx images", "not installed", remedy)


def list_installation_steps(source: str) -> Iterator[str]:
    """Yield `apt PACKAGE...`, `conda PACKAGE...` and `images`, as far as `source` needs them."""
    kind, _, address = source.partition(":")
    if _try_import(f"gnuradio.{kind}") is None:
        return
    manager = find_package_manager()
    if kind == "soapy":
        models = _find_missing_models(address)
    else:
        models = [] if _find_image_downloader() else [USRP_B200]
    if packages := [package for model in models for package in model.get_packages(manager)]:
        yield f"{manager} {' '.join(packages)}"
    is_b200 = parse_device_arguments(address).get("type") == "b200" or any(
        radio.model is USRP_B200 for radio in find_usb_radios()
    )
    if kind == "uhd" and is_b200 and not _find_b200_images():
        yield "images"


if __name__ == "__main__":
    for step in list_installation_steps(sys.argv[1]):
        print(step)
