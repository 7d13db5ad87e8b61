"""The radios on Linux's USB buses, and whether this user can open them. No device is opened."""

import getpass
import os
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jamdetect.doctor.finding import Finding
from jamdetect.doctor.radios import SOAPY_MODELS, USRP_B200, RadioModel

SYSFS_DIRECTORY, NODE_DIRECTORY = Path("/sys/bus/usb/devices"), Path("/dev/bus/usb")
# Kernel modules that claim a radio, which its library must then detach.
CONFLICTING_MODULES = {"dvb_usb_rtl28xxu", "airspy", "hackrf", "msi2500"}

_MODELS_BY_USB_ID = {
    usb_id: model for model in (*SOAPY_MODELS.values(), USRP_B200) for usb_id in model.usb_ids
}


@dataclass(frozen=True)
class UsbRadio:
    """`kernel_module` is the member of CONFLICTING_MODULES that has claimed it, if any."""

    model: RadioModel
    usb_id: str
    node_path: Path
    kernel_module: str | None


def find_usb_radios() -> list[UsbRadio]:
    radios = []
    for directory in sorted(SYSFS_DIRECTORY.glob("*")):
        # An interface has no such attributes, and a device may be unplugged meanwhile.
        with suppress(OSError):
            vendor, product, bus, device = (
                (directory / name).read_text().strip()
                for name in ("idVendor", "idProduct", "busnum", "devnum")
            )
            if model := _MODELS_BY_USB_ID.get(usb_id := f"{vendor}:{product}"):
                modules = {path.resolve().name for path in directory.glob("*:*/driver")}
                kernel_module = min(modules & CONFLICTING_MODULES, default=None)
                node_path = NODE_DIRECTORY / bus.zfill(3) / device.zfill(3)
                radios.append(UsbRadio(model, usb_id, node_path, kernel_module))
    return radios


def check_usb_radios(radios: list[UsbRadio]) -> Iterator[Finding]:
    if not radios:
        yield Finding("missing", "USB", "no known radio is attached")
    for radio in radios:
        yield _check_permissions(radio)
        if module := radio.kernel_module:
            yield Finding(
                "problem",
                radio.model.name,
                f"the kernel module {module} has claimed it",
                f"echo 'blacklist {module}' | sudo tee /etc/modprobe.d/blacklist-{module}.conf "
                f"&& sudo modprobe -r {module}",
            )


def _check_permissions(radio: UsbRadio) -> Finding:
    name, path = radio.model.name, radio.node_path
    if os.access(path, os.R_OK | os.W_OK):
        return Finding("ok", name, f"attached as {path}")
    if not path.exists():
        remedy = f"give the container this device, as with --device {path}"
        return Finding("problem", name, f"attached, but {path} does not exist", remedy)
    detail, status = f"no permission to open {path}", path.stat()
    if status.st_gid != 0 and status.st_mode & stat.S_IWGRP:
        group = str(status.st_gid)
        with suppress(KeyError):
            group = path.group()
        command = shlex.join(["sudo", "usermod", "-aG", group, getpass.getuser()])
        return Finding("problem", name, detail, f"{command}  # then log in again")
    vendor, product = radio.usb_id.split(":")
    rule = (
        f'SUBSYSTEM=="usb", ATTR{{idVendor}}=="{vendor}", ATTR{{idProduct}}=="{product}", '
        f'MODE="0660", OWNER="{getpass.getuser()}"'
    )
    command = (
        f"echo {shlex.quote(rule)} | sudo tee /etc/udev/rules.d/70-sdr-{vendor}-{product}.rules"
    )
    return Finding("problem", name, detail, f"{command}  # then plug it in again")
