"""File output that replaces the previous content completely or not at all."""

import errno
import os
import secrets
from pathlib import Path


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write `data` to a temporary file beside `path`, then rename it to `path`.

    A new file gets `mode` less the umask; an existing file keeps its permissions. A symbolic link is followed.
    A device or pipe has no content to lose, and is written directly.
    """
    exists = path.exists()
    if exists and not path.is_file():
        path.write_bytes(data)
        return
    if exists and not os.access(path, os.W_OK):  # a rename would bypass the write protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    path = path.resolve()
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        temporary_path.touch(mode, exist_ok=False)
        if exists:
            temporary_path.chmod(path.stat().st_mode)
        with temporary_path.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(path)
    finally:
        if temporary_path.exists():
            temporary_path.unlink()
