import errno
import pkgutil
import stat

import pytest

from jamdetect.crowd.network import keys


def test_only_the_owner_can_read_a_secret_key(tmp_path):
    keys.make_keys(tmp_path, ["roof"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["roof.key", "roof.key_secret"]
    assert stat.S_IMODE((tmp_path / "roof.key_secret").stat().st_mode) == 0o600


@pytest.mark.parametrize("function_name", ["os.fsync", "pathlib.Path.rename"])
def test_full_disk_leaves_no_file(function_name, tmp_path, monkeypatch):
    call_count, function = 0, pkgutil.resolve_name(function_name)

    def fail_third_call(*arguments):
        nonlocal call_count
        call_count += 1
        if call_count == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return function(*arguments)

    monkeypatch.setattr(function_name, fail_third_call)
    with pytest.raises(OSError, match="No space"):
        keys.make_keys(tmp_path, ["fuser", "roof"])
    assert not list(tmp_path.iterdir())
