"""Paths that may be on disk or on S3-compatible storage, and what differs between the two."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from vidmt.errors import VidmtError, require_extra


def is_remote(location: Path | str) -> bool:
    return str(location).startswith("s3://")


def locate(location: str) -> Path:
    """A remote path has pathlib's methods. Endpoint and keys come from AWS's usual settings."""
    if not is_remote(location):
        return Path(location)
    require_extra("s3", "upath", "s3fs", by=location)
    from upath import UPath

    return cast(Path, UPath(location, use_listings_cache=False))  # other machines write there


def storage_errors() -> tuple[type[Exception], ...]:
    """What a disk raises, and S3's client once it has been used."""
    errors = sys.modules.get("botocore.exceptions")
    return (OSError, errors.BotoCoreError, errors.ClientError) if errors else (OSError,)


def names_in(folder: Path) -> list[str]:
    """Unlike `glob`, this does not take a refusal for an empty folder."""
    with _listing(folder):
        if is_remote(folder):
            return sorted(name.rpartition("/")[2] for name in filesystem(folder).ls(str(folder)))
        return sorted(each.name for each in folder.iterdir())
    return []


def remote_versions(folder: Path) -> dict[str, str]:
    """Every object under a remote folder by its URL, with a tag that changes when it does."""
    with _listing(folder):
        found = filesystem(folder).find(str(folder), detail=True)
        return {f"s3://{key}": f"{info['size']}:{info.get('ETag')}" for key, info in found.items()}
    return {}


@contextmanager
def _listing(folder: Path) -> Iterator[None]:
    try:
        with suppress(FileNotFoundError):
            yield
    except storage_errors() as error:
        raise VidmtError(f"cannot list {folder}: {error}") from None


def size_of(folder: Path) -> int:
    if is_remote(folder):
        return filesystem(folder).du(str(folder))
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def remove_tree(folder: Path) -> None:
    if not is_remote(folder):
        shutil.rmtree(folder)
    elif files := [*remote_versions(folder)]:
        filesystem(folder).rm(files)


def files_in(folder: Path) -> list[str]:
    """Every file under a folder, by its path from there."""
    if is_remote(folder):
        return [url.removeprefix(f"{folder}/") for url in remote_versions(folder)]
    return [str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()]


def remove_files(folder: Path, names: list[str]) -> None:
    """Remove some of a folder's files, and then the folders that are left empty."""
    if is_remote(folder):
        if names:
            filesystem(folder).rm([f"{folder}/{name}" for name in names])
        return
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for each in [*folder.glob("*/"), folder]:
        with suppress(OSError):
            each.rmdir()


def move_tree(folder: Path, target: Path) -> None:
    """In a bucket, the server copies the objects."""
    if not is_remote(folder):
        folder.rename(target)
    elif names := files_in(folder):
        filesystem(folder).copy(
            *([f"{each}/{name}" for name in names] for each in (folder, target))
        )
        remove_files(folder, names)


def upload(file: str, target: Path) -> None:
    filesystem(target).put_file(file, str(target))


def filesystem(remote: Any) -> Any:
    """The fsspec filesystem of a remote path."""
    return remote.fs
