import pytest

from jamdetect.doctor import usb


@pytest.fixture
def node_path(tmp_path, monkeypatch):
    """The device node of an RTL-SDR, in a sysfs that also has a hub."""
    for name, usb_id in ("1-1", "0bda:2838"), ("usb1", "1d6b:0002"):
        (directory := tmp_path / "sys" / name).mkdir(parents=True)
        values = [*usb_id.split(":"), "1", "7"]
        for key, value in zip(("idVendor", "idProduct", "busnum", "devnum"), values, strict=True):
            (directory / key).write_text(f"{value}\n")
    (tmp_path / "sys/1-1/1-1:1.0").mkdir()
    (path := tmp_path / "dev/001/007").parent.mkdir(parents=True)
    path.touch(0o644)
    monkeypatch.setattr(usb, "SYSFS_DIRECTORY", tmp_path / "sys")
    monkeypatch.setattr(usb, "NODE_DIRECTORY", tmp_path / "dev")
    return path


def list_findings():
    return list(usb.check_usb_radios(usb.find_usb_radios()))


def test_accessible_radio_is_ok(node_path):
    [finding] = list_findings()
    assert (finding.status, finding.subject, finding.remedy) == ("ok", "RTL-SDR", None)


def test_kernel_module_that_claims_the_radio_is_named(node_path, tmp_path):
    (module_directory := tmp_path / "dvb_usb_rtl28xxu").mkdir()
    (tmp_path / "sys/1-1/1-1:1.0/driver").symlink_to(module_directory)
    assert "modprobe -r dvb_usb_rtl28xxu" in list_findings()[-1].remedy


def test_missing_permission_gets_a_udev_rule(node_path, monkeypatch):
    monkeypatch.setattr(usb.os, "access", lambda *_: False)
    [finding] = list_findings()
    assert finding.status == "problem"
    assert 'ATTR{idVendor}=="0bda", ATTR{idProduct}=="2838"' in finding.remedy


def test_group_with_permission_is_suggested(node_path, monkeypatch):
    monkeypatch.setattr(usb.os, "access", lambda *_: False)
    node_path.chmod(0o660)
    if node_path.stat().st_gid == 0:
        usb.os.chown(node_path, -1, 46)
    assert list_findings()[0].remedy.startswith("sudo usermod -aG ")


def test_missing_node_is_a_problem(node_path):
    node_path.unlink()
    assert "--device" in list_findings()[0].remedy
