"""The Python API: `load`, `generate` and `verify` do what the commands do."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from limbforge.build import Progress, VerificationError, build_verified, labelled
from limbforge.crates import crate_files, crate_leftovers, verified_parts
from limbforge.gen.dsl.pins import write_pins
from limbforge.gen.dsl.request import Request
from limbforge.gen.dsl.resolve import resolve
from limbforge.gen.emit.kernels import totals
from limbforge.gen.emit.rust.crate import CARGO_FILE
from limbforge.gen.model.spec import Spec
from limbforge.gen.search.elsewhere import slower_elsewhere
from limbforge.output import check_destinations, leftovers, write_files
from limbforge.provenance import read_generated, with_source
from limbforge.reading.errors import SpecError
from limbforge.verify.contracts.errors import InputError
from limbforge.verify.judge import verify_manifest
from limbforge.verify.report import Report

__all__ = [
    "InputError",
    "Output",
    "Report",
    "Spec",
    "SpecError",
    "VerificationError",
    "generate",
    "load",
    "verify",
]

PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Output:
    """What `generate` wrote for one target."""

    spec: Spec
    manifest: Path
    files: tuple[Path, ...]
    report: Report
    pins: str  # a `pinned` block that holds the search's winners
    warnings: tuple[str, ...]
    flash_bytes: int = 0  # of all its assembly and constants
    stack_bytes: int = 0  # of its deepest function
    readings: Mapping[str, int] = field(default_factory=dict)  # modelled cycles of `mul`, by core


def load(
    spec: PathName | None = None,
    *,
    prime: int | str | None = None,
    name: str | None = None,
    target: str | Sequence[str] = (),
    core: str | None = None,
    profile: PathName | None = None,
    settings: Mapping[str, int | str] | None = None,
) -> list[Spec]:
    """Read a spec, by file or shipped name, or start from a prime. Gives a Spec for each target."""

    def text(value: int | str) -> str:
        # Python refuses to print very long decimals; the limit's own message is the clearer.
        return hex(value) if isinstance(value, int) and value >> 32 else str(value)

    def origin(given: PathName | None) -> str | Path | None:
        return given if given is None or isinstance(given, str) else Path(given)

    named = {"prime": prime, "name": name, "core": core}
    options = [(key, text(value)) for key, value in named.items() if value is not None]
    options += [("--set", f"{key}={text(value)}") for key, value in (settings or {}).items()]
    targets = (target,) if isinstance(target, str) else tuple(target)
    return [*resolve(Request(origin(spec), origin(profile), targets, tuple(options)))]


def generate(
    specs: Spec | Sequence[Spec],
    folder: PathName,
    *,
    force: bool = False,
    cc: str | None = None,
    progress: Progress | None = None,
    emit: Literal["c", "rust"] = "c",
) -> list[Output]:
    """Compile and verify every spec, then write them all; with several targets, a folder each.

    With `emit="rust"` they make one crate, and the last `Output` is for its Rust files.
    """
    specs = [specs] if isinstance(specs, Spec) else specs
    if emit not in ("c", "rust"):
        raise SpecError(f"cannot emit {emit!r}", fix="use 'c' or 'rust'")
    if emit == "rust" and specs:
        return _generate_crate(specs, Path(folder), force=force, cc=cc, progress=progress)
    several = len({spec.target for spec in specs}) > 1
    manifests = [
        Path(folder, spec.target if several else "", f"{spec.name}.json") for spec in specs
    ]
    if len(set(manifests)) < len(manifests):
        raise SpecError("two specs have the same name and target", fix="give each its own name")
    # Refuse now what would otherwise be refused after the search.
    certain = [manifest.with_suffix(end) for manifest in manifests for end in (".json", ".h")]
    check_destinations(certain, force=force)

    outputs = []
    texts: dict[Path, str] = {}
    for spec, manifest in zip(specs, manifests):
        build, report = build_verified(spec, cc=cc, progress=labelled(progress, spec))
        files = with_source(build.files, spec, manifest.parent)
        paths = {manifest.with_name(name): text for name, text in files.items()}
        texts |= paths
        pins = "" if build.core else write_pins(spec, build.layout, build.plans)
        warnings = spec.warnings + _layout_warnings(manifest, files[manifest.name])
        warnings += build.core.warnings if build.core else ()
        readings = dict(build.functions["mul"].readings) if "mul" in build.functions else {}
        warnings += slower_elsewhere(spec, readings)
        sizes = totals(build.functions.values())
        outputs.append(
            Output(spec, manifest, tuple(paths), report, pins, warnings, *sizes, readings)
        )
    write_files(texts, force=force)
    for output in outputs:
        written = [path.name for path in output.files]
        for leftover in leftovers(output.manifest.parent, output.spec.name, written):
            leftover.unlink()
    return outputs


def _generate_crate(
    specs: Sequence[Spec], folder: Path, *, force: bool, cc: str | None, progress: Progress | None
) -> list[Output]:
    cargo_file = folder / CARGO_FILE
    check_destinations([cargo_file, folder / "src" / "lib.rs"], force=force)
    parts = verified_parts(specs, cc=cc, progress=progress)
    texts = crate_files(specs, [part.backend for part in parts], folder)
    write_files(texts, force=force)
    for leftover in crate_leftovers(folder, texts):
        leftover.unlink()

    outputs = []
    for part in (part for part in parts if part.build.field.target.isa):
        spec, build, home = part.backend.spec, part.build, folder / part.backend.folder
        files = tuple(path for path in texts if path.parent == home)
        pins, sizes = write_pins(spec, build.layout, build.plans), totals(build.functions.values())
        outputs.append(
            Output(spec, home / f"{spec.name}.json", files, part.report, pins, (), *sizes)
        )
    portable = [part.report for part in parts if not part.build.field.target.isa]
    report = replace(portable[-1], results=sum((each.results for each in portable), ()))
    rust_files = tuple(path for path in texts if not any(path in each.files for each in outputs))
    warnings = tuple(dict.fromkeys(warning for spec in specs for warning in spec.warnings))
    return [*outputs, Output(specs[0], cargo_file, rust_files, report, "", warnings)]


def verify(manifest: PathName, asm: PathName | None = None, *, cc: str | None = None) -> Report:
    """Hold the manifest's code, or `asm` in its stead, to the manifest's contracts."""
    return verify_manifest(Path(manifest), None if asm is None else Path(asm), cc=cc)


def _layout_warnings(manifest: Path, text: str) -> tuple[str, ...]:
    def representation(document: dict[str, object]) -> str:
        r_bits = document.get("montgomery_bits")
        return f"{document.get('layout')} limbs with R = {f'2^{r_bits}' if r_bits else 1}"

    earlier = read_generated(manifest)
    if not earlier or (old := representation(earlier)) == (new := representation(json.loads(text))):
        return ()
    return (
        f"{manifest}: the layout or R has changed, from {old} to {new}. "
        "Recompile every caller; values stored as limbs are no longer valid.",
    )
