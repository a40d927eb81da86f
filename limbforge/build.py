"""Compiling and verifying together: nothing leaves here that the verifier has not passed."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path

from limbforge.gen.hardware.core import FurtherRoutines
from limbforge.gen.model.spec import Spec
from limbforge.gen.pipeline import Build, Compiler, build_core
from limbforge.gen.targets import TARGETS
from limbforge.verify.judge import verify_manifest
from limbforge.verify.report import Report, Result
from limbforge.workers import run_all

Progress = Callable[[str], None]


class VerificationError(Exception):
    """Generated code was wrong or stayed unproved, so it was not written."""

    def __init__(self, report: Report) -> None:
        failures = [str(result) for result in report.results if not result.ok]
        super().__init__("\n".join([*failures, report.conclusion]))
        self.report = report


def labelled(progress: Progress | None, spec: Spec) -> Progress | None:
    return progress and (lambda step: progress(f"{spec.name} on {spec.target}: {step}"))


def build_verified(
    spec: Spec,
    *,
    cc: str | None = None,
    progress: Progress | None = None,
    files_of: Callable[[Build], Mapping[str, str]] = attrgetter("files"),
    further: FurtherRoutines | None = None,
) -> tuple[Build, Report]:
    """A search's winner that stays unproved yields to the next.

    `files_of` gives the files that will be written, with their manifest. `further` is for a core.
    """

    def checked(result: Result) -> None:
        if progress:
            progress(f"{result.status} {result.symbol}")

    def verified(files: Mapping[str, str]) -> Report:
        with tempfile.TemporaryDirectory(prefix="limbforge-") as scratch:
            try:
                for name, text in files.items():
                    Path(scratch, name).write_bytes(text.encode())
            except OSError as error:  # say which disk is full
                raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from error
            return verify_manifest(Path(scratch, f"{spec.name}.json"), cc=cc, progress=checked)

    if TARGETS[spec.target].is_hardware:
        build = build_core(spec, further)
        if progress:
            progress("building the simulation")
        if not (report := verified(files_of(build))).ok:
            raise VerificationError(report)
        return build, report
    compiler = Compiler(spec, progress, run_all)
    while True:
        build = compiler.build()
        report = verified(files_of(build))
        if report.ok and build.fallback and not (tested := verified(build.fallback.files)).ok:
            raise VerificationError(tested)
        if report.ok:
            return build, report
        is_wrong = any(result.status == "wrong" for result in report.results)
        if is_wrong or not (report.unproved and compiler.reject(report.unproved)):
            raise VerificationError(report)
