"""An event's clips as one SigMF archive, streamed from its station."""

import tarfile
import time
from collections.abc import Iterator

from jamdetect.history.event_filter import parse_time
from jamdetect.history.queries import JsonObject
from jamdetect.reporting.protocol import ClipFile, FindClips, ReadClip
from jamdetect.web.hub import Hub, StationError

_END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)


def find_clip_files(hub: Hub, event: JsonObject) -> list[ClipFile]:
    if "start_time" not in event:
        return []
    start_time, stop_time = parse_time(event["start_time"]), parse_time(event["time"])
    request = FindClips(id=event["id"], start_time=start_time, stop_time=stop_time)
    return hub.send_request(event["station"], request).files


def compute_archive_size(files: list[ClipFile]) -> int:
    return len(_END_OF_ARCHIVE) + sum(
        len(_make_header(file)) + file.size_bytes + len(_make_padding(file)) for file in files
    )


def iter_archive_chunks(hub: Hub, station: str, files: list[ClipFile]) -> Iterator[bytes]:
    """Yield a tar file. Each chunk is requested when the client has taken the previous one."""
    for file in files:
        yield _make_header(file)
        offset = 0
        while offset < file.size_bytes:
            data = hub.send_request(station, ReadClip(name=file.name, offset=offset)).data
            if not data:
                raise StationError(f"{file.name} has fewer than {file.size_bytes} bytes")
            yield data[: file.size_bytes - offset]
            offset += len(data)
        yield _make_padding(file)
    yield _END_OF_ARCHIVE


def _make_header(file: ClipFile) -> bytes:
    header = tarfile.TarInfo(f"{file.name.partition('.')[0]}/{file.name}")
    header.size, header.mtime = file.size_bytes, int(time.time())
    return header.tobuf()


def _make_padding(file: ClipFile) -> bytes:
    return bytes(-file.size_bytes % tarfile.BLOCKSIZE)
