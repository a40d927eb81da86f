"""A small compressed scheme, on which rare paths are cheap, and exports as native libraries."""

import ctypes
import subprocess
from functools import cache

import pytest

from limbforge.sike import sets
from limbforge.sike.compressed import scheme_of
from limbforge.sike.compressed.parameters import Compression, TorsionSide
from limbforge.sike.fp2 import Fp2
from limbforge.sike.order import Order
from limbforge.sike.parameters import Parameters, basis_a, basis_b
from limbforge.sike.strategy import optimal

# Its e2 is odd, and neither exponent is a whole number of windows.
SMALL = Parameters(33, 19)
RANDOMBYTES = """
const unsigned char *entropy;
int randombytes(unsigned char *out, unsigned long long n) {
    while (n--) *out++ = *entropy++;
    return 0;
}
"""


def small_side(prime, exponent, basis):
    curve = SMALL.curve
    p, q = curve.lift(basis.p), curve.lift(basis.q)
    if prime == 3:  # conjugates, as in the official sets
        p, q = curve.add(p, q), curve.add(p, -q)
    return TorsionSide(curve, prime, exponent, p, q)


SMALL_COMPRESSION = Compression(
    small_side(2, SMALL.e2, basis_a(SMALL)),
    small_side(3, SMALL.e3, basis_b(SMALL)),
    hashed_scalar_bits=SMALL.secret_bits_b - 2,
    strategy_b=optimal(SMALL.e3, 2, 1),
)


class SmallOrder(Order):
    scheme = scheme_of("SIKEp64_compressed", SMALL, SMALL_COMPRESSION)


@pytest.fixture(scope="session")
def compression():
    """`compression("small")`, or `compression("p434")`."""

    @cache
    def of(size):
        if size == "small":
            return SMALL_COMPRESSION
        return Compression.of_set(f"SIKE{size}_compressed", sets.PLAIN[f"SIKE{size}"])

    return of


@pytest.fixture(scope="session")
def compressed(exported, export_once):
    """`compressed(target, "small")`, or `compressed(target, "p434")`, gives an export."""

    def make(target, size, *, settings=(), verified=False):
        if size == "small":
            order = SmallOrder(target=target, effort="0", settings=settings)
            return export_once(order, verified=verified)
        return exported(target, name=f"SIKE{size}_compressed", settings=settings, verified=verified)

    return make


class Library:
    """An export for the host. Its structures pass as opaque buffers."""

    def __init__(self, export, compression, library):
        self.scheme, self.compression, self.c = export.scheme, compression, library
        self.p = export.scheme.parameters.prime
        self.message_bytes = export.scheme.parameters.message_bytes
        self.fp_bytes = export.scheme.parameters.fp_bytes

    def make(self, function, *arguments):
        """Calls a function whose output comes first, and returns that."""
        out = (ctypes.c_uint64 * 256)()
        getattr(self.c, function)(out, *arguments)
        return out

    def fp2(self, value):
        return self.make("sike_gf_fp2_from_bytes", value.to_bytes())

    def read_fp2(self, data):
        halves = data[: self.fp_bytes], data[self.fp_bytes : 2 * self.fp_bytes]
        return Fp2(*(int.from_bytes(half, "little") for half in halves), self.p)

    def _draw(self, function, entropy, sizes, *inputs):
        outputs = [ctypes.create_string_buffer(size) for size in sizes]
        ctypes.c_char_p.in_dll(self.c, "entropy").value = entropy
        assert function(*outputs, *inputs) == 0
        return [output.raw for output in outputs]

    def keypair(self, entropy):
        sizes = self.scheme.public_key_bytes, self.scheme.secret_key_bytes
        return self._draw(self.c.crypto_kem_keypair, entropy, sizes)

    def encapsulate(self, pk, message):
        sizes = self.scheme.ciphertext_bytes, self.message_bytes
        return self._draw(self.c.crypto_kem_enc, message, sizes, pk)

    def decapsulate(self, ct, sk):
        return self._draw(self.c.crypto_kem_dec, None, [self.message_bytes], ct, sk)[0]


@pytest.fixture(scope="session")
def library(compressed, compression, need_tool, tmp_path_factory):
    """`library("small")`, or `library("p434")`."""

    @cache
    def load(size):
        export, folder = compressed("c", size), tmp_path_factory.mktemp("compressed")
        export.write(folder)
        (folder / "randombytes.c").write_text(RANDOMBYTES)
        flags = ["-O1", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", folder / "kem.so"]
        subprocess.run([need_tool("cc"), *flags, *folder.glob("*.c")], check=True)
        return Library(export, compression(size), ctypes.CDLL(str(folder / "kem.so")))

    return load
