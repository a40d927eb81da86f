"""From a manifest or a hand-written contract on disk to the image that it describes."""

from __future__ import annotations

import re
from pathlib import Path

from limbforge.verify.contracts.document import place, read_text
from limbforge.verify.contracts.errors import InputError
from limbforge.verify.contracts.handwritten import parse_contract
from limbforge.verify.contracts.manifest import read_manifest
from limbforge.verify.contracts.model import Manifest
from limbforge.verify.trusted.loading.image import Image, build_image
from limbforge.verify.trusted.loading.toolchain import Toolchain


def read_contracts(path: Path) -> Manifest:
    """A JSON manifest or a TOML contract, whichever the file holds."""
    with place(path):
        text = read_text(path)
        if path.suffix.lower() != ".json" and not re.match(r"\s*\{", text):
            return parse_contract(text, path.stem)
    return read_manifest(path)


def load(path: Path, asm: Path | None = None, cc: str | None = None) -> tuple[Manifest, Image]:
    """Build the code that the file names, with `asm` in place of its kernels if that is given."""
    manifest = read_contracts(path)
    return manifest, image_of(manifest, path, asm, cc)


def image_of(manifest: Manifest, path: Path, asm: Path | None, cc: str | None) -> Image:
    folder = path.parent.absolute()
    if manifest.core:
        raise InputError(
            f"{path}: a core in Verilog has no machine code, and can only be simulated"
        )
    files = [asm] if asm else [folder / name for name in manifest.code]
    if not files:
        raise InputError(f"{path}: it names no code to verify; give the file with --asm")
    if any(function.language == "c" for function in manifest.functions):
        files += [folder / name for name in manifest.glue]
    flags = [f"-I{folder / name}" for name in ("", *manifest.includes)]
    flags += [f"-D{definition}" for definition in manifest.defines if definition]
    toolchain = Toolchain(manifest.target, cc, manifest.fpu)
    return build_image(files, toolchain, flags, manifest.data)
