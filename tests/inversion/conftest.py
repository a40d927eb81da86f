"""Fields whose inverse takes divsteps, however small the prime."""

from dataclasses import dataclass, replace
from pathlib import Path

import gmpy2
import pytest

from limbforge.api import load
from limbforge.gen import pipeline
from limbforge.verify.emulate.machine import Machine
from limbforge.verify.judge import verify_image
from limbforge.verify.trusted.loading import code


@dataclass
class Written:
    path: Path

    def __post_init__(self):
        self.manifest, self.image = code.load(self.path)
        self.functions = {function.name: function for function in self.manifest.functions}
        self.machine = Machine(self.image)

    def results(self, of="inv"):
        """Of a function and all that it calls, by name."""
        wanted = tuple(f for name, f in self.functions.items() if of in name)
        report = verify_image(self.image, replace(self.manifest, functions=wanted), search=50)
        return {result.symbol.removeprefix("f_"): result for result in report.results}

    def _call(self, name, stored):
        kind = self.functions[name]["a"].type
        limbs = kind.fit(kind.digits(stored), (stored, stored))
        call = self.machine.call(self.functions[name], {"a": limbs})
        assert not call.crash
        return call

    def knows_if_square(self, stored):
        symbol = gmpy2.legendre(stored << self.manifest.montgomery_bits, self.manifest.prime)
        return self._call("is_square", stored).returned == (symbol >= 0)

    def inverts(self, stored):
        function, p, call = self.functions["inv"], self.manifest.prime, self._call("inv", stored)
        (out,) = function["out"].type.values(call.outputs["out"])
        r_squared = pow(4, self.manifest.montgomery_bits, p)
        return out % p == (pow(stored, -1, p) * r_squared % p if stored % p else 0)


@pytest.fixture
def written(tmp_path_factory, monkeypatch):
    """`edit` may change the text of each file, given its name."""
    monkeypatch.setattr(
        pipeline,
        "divsteps_or_power",
        lambda field, by_divsteps, power, rejected: by_divsteps,
    )

    def write(prime, target, edit=lambda name, text: text, **settings):
        settings = {"effort": 0, "kernels": "inv", **settings}
        (spec,) = load(None, prime=prime, name="f", target=target, settings=settings)
        folder = tmp_path_factory.mktemp("inversion")
        for name, text in pipeline.Compiler(spec).build().files.items():
            (folder / name).write_text(edit(name, text))
        return Written(folder / "f.json")

    return write
