"""Keeps compiled code on disk, in cuda.core's cache. Its key does not cover headers, so this adds them."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cuda.core.utils import FileStreamProgramCache, make_program_cache_key

Compiled = tuple[bytes, list[str]]  # the code, and the symbol of each name

_MOST_BYTES = 2**30
_INCLUDE = re.compile(rb'(?:#\s*include|__has_include\s*\()\s*(?:"([^"\n]+)"|<([^>\n]+)>|(\w))')


def _digest_of_headers(source: str, folders: Sequence[Path]) -> bytes | None:
    """Covers every file in the folders that a directive could mean, whatever the conditions around that.

    None if a macro names a header.
    """
    digest, seen, pending = hashlib.sha256(), set(), [([Path()], source.encode())]
    while pending:
        beside, text = pending.pop()
        for quoted, angled, macro in _INCLUDE.findall(text):
            if macro:
                return None
            name = (quoted or angled).decode(errors="surrogateescape")
            for folder in [*beside, Path(), *folders] if quoted else folders:
                if (folder, name) not in seen and (path := folder / name).is_file():
                    contents = path.read_bytes()
                    pending.append(([path.parent.resolve(), path.resolve().parent], contents))  # it may be a link
                    digest.update(bytes(path) + hashlib.sha256(contents).digest())
                seen.add((folder, name))
    return digest.digest()


def _digest(contents: bytes) -> bytes:
    return hashlib.sha256(contents).hexdigest().encode()


def cached(
    source: str, options: Any, target: str, names: Sequence[str], folders: Sequence[str], make: Callable[[], Compiled]
) -> Compiled:
    """`folders` are those to look into. The toolkit's count by their paths and their times of change."""
    headers = _digest_of_headers(source, [Path(folder) for folder in folders])
    if headers is None:
        return make()
    toolkit = [Path(folder).stat().st_mtime_ns for folder in options.include_path[len(folders) :]]
    key = make_program_cache_key(
        code=source,
        code_type="c++",
        options=options,
        target_type=target,
        extra_digest=headers + json.dumps([names, toolkit]).encode(),
    )
    # A home folder that cannot be written costs only time.
    with suppress(OSError), FileStreamProgramCache(max_size_bytes=_MOST_BYTES) as cache:
        if (entry := cache.get(key)) is not None:
            digest, symbols, code = [*entry.split(b"\n", 2), b"", b""][:3]
            if digest == _digest(symbols + code):
                return code, json.loads(symbols)
    code, found = make()
    with suppress(OSError), FileStreamProgramCache(max_size_bytes=_MOST_BYTES) as cache:
        symbols = json.dumps(found).encode()
        cache[key] = b"\n".join([_digest(symbols + code), symbols, code])
    return code, found
