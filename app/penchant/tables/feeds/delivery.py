"""Finds a feed's deliveries on disk and checks them against their manifests."""

import glob
import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from penchant.tables.feeds.archive import is_archive, is_hit_data
from penchant.tables.files import File, find_paths
from penchant.tables.limits import MIB
from penchant.tables.source import Notes, listed
from penchant_models.errors import BadInput

_MANIFEST_START = b"Datafeed-Manifest-Version"
_PERIOD = re.compile(r"(?:\d+-)?(.+?)(?:-lookup_data)?(?:\.tsv)?(?:\.tar\.gz|\.tgz|\.tar|\.zip|\.gz)?")


@dataclass(frozen=True)
class Delivery:
    """The files of one day or hour, lookups first."""

    name: str
    files: list[File]
    records: int | None = None
    """How many hits the manifest promises."""


@dataclass
class _Listed:
    path: Path
    facts: dict[str, str] = field(default_factory=dict)


def find_deliveries(data: str, notes: Notes) -> list[Delivery]:
    """`data` is a manifest, an archive, a folder or a glob. Deliveries come in the order of their names."""
    paths = find_paths(data)
    if len(paths) == 1 and not _is_manifest(paths[0]):
        paths = _with_siblings(paths[0])
    manifests = [path for path in paths if _is_manifest(path)]
    deliveries = [_from_manifest(path) for path in manifests]
    listed_paths = {file.path for delivery in deliveries for file in delivery.files}
    others = _by_period([path for path in paths if path not in listed_paths])
    if not deliveries and not others:
        raise BadInput(f"{data} holds no Data Feed: no manifest, archive or hit_data.tsv.", "delivery")
    names = listed([delivery.name for delivery in others], 5)
    if others and deliveries:
        notes.add(f"Skipped {names}: without a manifest, a delivery may still be arriving.")
    elif others:
        notes.add(f"There is no manifest for {names}, so the files could not be checked for being complete.")
    return deliveries or others


def _is_manifest(path: Path) -> bool:
    return path.suffix == ".txt" and _MANIFEST_START in File(path).start(100)


def _period(path: Path) -> str:
    """The name that the files of one delivery share. Unpacked files share only their folder."""
    match = _PERIOD.fullmatch(path.name)
    packed = is_archive(path.name) or (is_hit_data(path.name) and not path.name.startswith("hit_data"))
    return match[1] if match and packed else ""


def _with_siblings(path: Path) -> list[Path]:
    """One file of a delivery stands for the whole of it."""
    period = _period(path)
    siblings = sorted(path.parent.glob(f"*{glob.escape(period)}*"))
    return [
        other for other in siblings if other.is_file() and (_period(other) == period or other.name == f"{period}.txt")
    ]


def _by_period(paths: list[Path]) -> list[Delivery]:
    groups: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for path in paths:
        if is_archive(path.name) or path.name.endswith((".tsv", ".tsv.gz")):
            groups[path.parent, _period(path)].append(path)
    deliveries = []
    for (folder, period), own in groups.items():
        if any(_holds_hits(path) for path in own):
            loose = [path for path in groups.get((folder, ""), []) if period and not _holds_hits(path)]
            deliveries.append(Delivery(period or folder.name, _lookups_first(own + loose)))
    return sorted(deliveries, key=lambda delivery: delivery.name)


def _holds_hits(path: Path) -> bool:
    return is_hit_data(path.name) or (is_archive(path.name) and "lookup_data" not in path.name)


def _lookups_first(paths: list[Path]) -> list[File]:
    return [File(path) for path in sorted(paths, key=_holds_hits)]


def _from_manifest(manifest: Path) -> Delivery:
    entries = [_Listed(manifest)]
    for line in File(manifest).start(16 * MIB).decode("iso-8859-1").splitlines():
        key, _, value = (part.strip() for part in line.partition(":"))
        if key in ("Lookup-File", "Data-File"):
            entries.append(_Listed(manifest.parent / Path(value).name))
        entries[-1].facts[key] = value
    header, *files = entries
    promised = header.facts.get("Data-Files", "")
    if promised.isdecimal() and int(promised) != sum("Data-File" in entry.facts for entry in files):
        raise BadInput(f"{manifest.name} is cut off: it does not list the {promised} data files that it announces.")
    for entry in files:
        _check(entry, manifest.name)
    records = header.facts.get("Total-Records", "")
    return Delivery(
        manifest.stem, _lookups_first([entry.path for entry in files]), int(records) if records.isdecimal() else None
    )


def _check(entry: _Listed, manifest: str) -> None:
    name, size, digest = entry.path.name, entry.facts.get("File-Size"), entry.facts.get("MD5-Digest")
    if not entry.path.is_file():
        raise BadInput(f"{manifest} lists {name}, which is not in its folder.")
    if size and size != str(actual := entry.path.stat().st_size):
        raise BadInput(f"{name} has {actual} bytes, but {manifest} says {size}. Fetch it again.")
    if digest:
        with entry.path.open("rb") as stream:
            found = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        if found.lstrip("0") != digest.lower().lstrip("0"):  # Adobe's own sample lacks a leading zero.
            raise BadInput(f"{name} does not have the MD5 digest that {manifest} gives. Fetch it again.")
