"""Is output on disk what its spec would give today?"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from limbforge import crates
from limbforge.build import build_verified
from limbforge.gen.dsl.resolve import resolve
from limbforge.gen.emit.rust.backends import CrateBackend
from limbforge.gen.emit.rust.crate import CARGO_FILE
from limbforge.gen.pipeline import Build, Compiler, build_core
from limbforge.gen.targets import TARGETS
from limbforge.output import STAGE_PREFIX, field_of, is_generated, is_sike_export, leftovers
from limbforge.provenance import read_generated, recorded_request, with_source
from limbforge.reading.errors import Place, SpecError
from limbforge.workers import run_all


@dataclass(frozen=True)
class Stale:
    file: Path
    reason: str


@dataclass
class Found:
    manifests: list[Path] = field(default_factory=list)  # with those that are missing or damaged
    cargo_files: list[Path] = field(default_factory=list)  # of generated crates
    skipped: dict[Path, str] = field(default_factory=dict)  # why each cannot be checked

    @property
    def origins(self) -> list[Path]:
        """The files that record a source. A crate's Cargo.toml stands for its manifests."""
        own = [crates.cargo_file_of(manifest) or manifest for manifest in self.manifests]
        return list(dict.fromkeys([*own, *self.cargo_files]))


def find_manifests(paths: Iterable[Path]) -> Found:
    """Find the output of `gen` in these folders, and say what else may be generated."""
    found = Found()
    for path in paths:
        here, cargo_files = [], []
        for file in _files_under(path, found.skipped) if path.is_dir() else [path]:
            if is_sike_export(file):
                found.skipped[file.parent] = "`sike` wrote this, and it records no source"
            elif crates.is_cargo_file(file):
                cargo_files.append(file)
            elif manifest := _manifest_of(file):
                here.append(manifest)
        if not here and not cargo_files:
            fix = "name a folder or a manifest that `limbforge gen` wrote"
            raise SpecError("there is no output of `gen` here", Place(str(path)), fix)
        found.manifests += here
        found.cargo_files += cargo_files
    found.manifests = list(dict.fromkeys(found.manifests))
    return found


def _files_under(top: Path, skipped: dict[Path, str]) -> Iterator[Path]:
    """Follow links, and visit each folder once. One that cannot be read is an error."""
    waiting, seen = [top], {top.resolve()}
    while waiting:
        folders = []
        for entry in sorted(waiting.pop().iterdir()):
            if not entry.exists():
                skipped[entry] = "the link leads nowhere"
            elif not entry.is_dir():
                yield entry
            elif entry.name.startswith(STAGE_PREFIX):
                skipped[entry] = "a run that was killed left this behind"
            elif entry.name == "target" and crates.is_cargo_file(entry.with_name(CARGO_FILE)):
                continue  # what cargo has built
            elif entry.resolve() not in seen:
                seen.add(entry.resolve())
                folders.append(entry)
        waiting += reversed(folders)


def _manifest_of(file: Path) -> Path | None:
    """Return where the manifest of a field's file should be. Other generated files have none."""
    if file.suffix == ".json":
        return file if is_generated(file) else None
    name = field_of(file) if file.suffix in (".S", ".h", ".c") else None
    if name is None:
        return None
    return file.with_name(f"{name}.json") if file.suffix == ".c" else file.with_suffix(".json")


def _differing(texts: Mapping[Path, str], left_over: Iterable[Path]) -> list[Stale]:
    stale = []
    for file, text in texts.items():
        if not file.is_file():
            stale.append(Stale(file, "missing"))
        # A checkout on Windows may have changed the line ends.
        elif file.read_bytes().replace(b"\r\n", b"\n") != text.encode():
            stale.append(Stale(file, "differs"))
    return stale + [Stale(file, "left over from earlier output") for file in left_over]


def _stale_in_crate(cargo_file: Path) -> list[Stale]:
    specs, folder = resolve(crates.crate_request(cargo_file)), cargo_file.parent

    def compare(backends: Sequence[CrateBackend]) -> list[Stale]:
        texts = crates.crate_files(specs, backends, folder)
        return _differing(texts, crates.crate_leftovers(folder, texts))

    if not compare(crates.unverified_backends(specs)):
        return []
    return compare([part.backend for part in crates.verified_parts(specs)])


def stale_files(manifest: Path) -> list[Stale]:
    """`manifest` may be a crate's Cargo.toml."""
    if crates.is_cargo_file(manifest):
        return _stale_in_crate(manifest)
    document = read_generated(manifest)
    if document is None:
        return [Stale(manifest, "damaged" if manifest.exists() else "missing")]
    if "source" not in document:
        return [Stale(manifest, "it does not record its source, so nothing can be compared")]
    (spec,) = resolve(recorded_request(manifest, document))

    def compare(build: Build) -> list[Stale]:
        files = with_source(build.files, spec, manifest.parent)
        texts = {manifest.with_name(name): text for name, text in files.items()}
        return _differing(texts, leftovers(manifest.parent, spec.name, build.files))

    if TARGETS[spec.target].is_hardware:
        return compare(build_core(spec))
    # Proofs are needed only to learn whether `gen` would have turned to a runner-up.
    if not compare(Compiler(spec, run=run_all).build()):
        return []
    return compare(build_verified(spec)[0])


def refresh_command(manifest: Path) -> str | None:
    """The command that writes this output again, unless the manifest is too damaged to tell."""
    if is_crate := crates.is_cargo_file(manifest):
        request = crates.crate_request(manifest)
    elif (document := read_generated(manifest)) and "source" in document:
        request = recorded_request(manifest, document)
    else:
        return None

    def shown(origin: str | Path) -> str:
        return os.path.relpath(origin) if isinstance(origin, Path) else origin

    words = ["limbforge", "gen", *([shown(request.spec)] if request.spec else [])]
    words += ["--profile", shown(request.profile)] if request.profile else []
    words += [word for option in request.options for word in option]
    words += [word for target in request.targets for word in ("--target", target)]
    words += ["--emit", "rust"] if is_crate else []
    return shlex.join([*words, "-o", str(manifest.parent)])
