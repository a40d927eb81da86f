"""Exports, made once for all tests, and a way to call one's functions in Unicorn."""

import ctypes
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
from unicorn import unicorn_const as const
from unicorn.arm_const import UC_ARM_REG_CPSR
from unicorn.unicorn_py3.unicorn import uclib

from limbforge.gen.pipeline import Compiler
from limbforge.sike import export as exporting
from limbforge.sike.order import Order
from limbforge.verify.emulate.processor import (
    CONVENTIONS,
    RAM_BASE,
    RAM_BYTES,
    RETURN_ADDRESS,
    STACK_BYTES,
    processor,
)
from limbforge.verify.trusted.loading.image import build_image
from limbforge.verify.trusted.loading.toolchain import Toolchain

SLOT = 4096  # each buffer's share of the RAM above the stack
ENTROPY = RAM_BASE + STACK_BYTES + 4 * SLOT
PAINT = b"\xa7"
REGISTER_ACCESS = uclib.uc_reg_read, uclib.uc_reg_write

# Hands out the bytes at ENTROPY, and fails once they are spent.
RANDOMBYTES = f"""
typedef struct {{ unsigned short used, size; unsigned char bytes[]; }} pool_t;
int randombytes(unsigned char *out, unsigned long long n) {{
    pool_t *pool = (pool_t *){ENTROPY:#x};
    if (pool->used + n > pool->size) return 1;
    while (n--) *out++ = pool->bytes[pool->used++];
    return 0;
}}
"""


def build_unverified(spec, **_):
    return Compiler(spec).build(), None


@pytest.fixture(scope="session")
def export_once():
    """Proofs are most of an export's time, and most tests here are about the C around the field.

    So only a test that asks for `verified` gets them.
    """

    @cache
    def make(order, *, verified):
        if verified:
            return exporting.export(order)
        with patch.object(exporting, "build_verified", build_unverified):
            return exporting.export(order)

    return make


@pytest.fixture(scope="session")
def exported(export_once):
    """`exported(target, name=...)` or `exported(target, prime=...)`, with any field of an Order."""

    def make(target, *, verified=False, **order):
        effort = "0" if "prime" in order else None  # the sets have pins
        return export_once(Order(target=target, effort=effort, **order), verified=verified)

    return make


@dataclass
class Call:
    status: int
    outputs: list[bytes]
    residue: bytes  # the stack below the caller, from its deepest used byte
    registers: list[int]
    trace: tuple[int, int] | None  # a hash of every block and address, and how many there were


class Runtime:
    """An export in Unicorn."""

    def __init__(self, export, folder, cc, hooks):
        self.scheme, self.convention, self.hooks = export.scheme, CONVENTIONS[export.target], hooks
        export.write(folder)
        (folder / "randombytes.c").write_text(RANDOMBYTES)
        sources, flags = sorted(folder.glob("*.[cS]")), ["-Wall", "-Wextra", "-Werror"]
        self.image = build_image(sources, Toolchain(export.target, cc), flags)

    def call(self, symbol, *arguments, entropy=b"", traced=False):
        """An argument is an input's bytes, or an output's size."""
        ram, convention = bytearray(PAINT * RAM_BYTES), self.convention
        uc = processor(self.image, ram)
        uc.mem_write(ENTROPY, bytes(2) + len(entropy).to_bytes(2, "little") + entropy)
        # Odd addresses: a caller's byte strings need have no alignment.
        places = [STACK_BYTES + index * SLOT + 1 for index in range(len(arguments))]
        for register, place, argument in zip(convention.arguments, places, arguments):
            uc.reg_write(register, RAM_BASE + place)
            if isinstance(argument, bytes):
                ram[place : place + len(argument)] = argument
        uc.reg_write(convention.sp, RAM_BASE + STACK_BYTES)
        uc.reg_write(convention.lr, RETURN_ADDRESS | (self.image.target == "cortex-m4"))
        trace = self._trace(uc) if traced else None
        before, entry = ram.copy(), self.image.symbols[symbol]
        uc.emu_start(entry.address | entry.thumb, RETURN_ADDRESS)

        outputs = []
        for place, size in zip(places, arguments):
            if isinstance(size, int):
                outputs.append(bytes(ram[place : place + size]))
                before[place : place + size] = outputs[-1]
        buffers = slice(STACK_BYTES, ENTROPY - RAM_BASE)
        assert ram[buffers] == before[buffers], "a byte outside the outputs changed"
        return Call(
            ctypes.c_int32(uc.reg_read(convention.arguments[0])).value,
            outputs,
            bytes(ram[:STACK_BYTES].lstrip(PAINT)),
            [uc.reg_read(register) for register, _ in convention.everything],
            trace and tuple(trace[:2]),
        )

    def _trace(self, uc):
        cpsr = 0 if self.image.target == "armv8" else UC_ARM_REG_CPSR
        access = (ctypes.cast(f, ctypes.c_void_p).value for f in REGISTER_ACCESS)
        trace = (ctypes.c_uint64 * 5)(0, 0, cpsr, *access)  # a trace_t
        everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)
        for kind, hook in (
            (const.UC_HOOK_BLOCK, self.hooks().on_block),
            (const.UC_HOOK_MEM_READ | const.UC_HOOK_MEM_WRITE, self.hooks().on_access),
        ):
            handle = ctypes.byref(ctypes.c_size_t())
            assert uclib.uc_hook_add(uc._uch, handle, kind, hook, trace, *everywhere) == 0
        return trace

    def keypair(self, entropy, **options):
        sizes = self.scheme.public_key_bytes, self.scheme.secret_key_bytes
        return self.call("crypto_kem_keypair", *sizes, entropy=entropy, **options)

    def encapsulate(self, pk, entropy, **options):
        sizes = self.scheme.ciphertext_bytes, self.scheme.parameters.message_bytes
        return self.call("crypto_kem_enc", *sizes, pk, entropy=entropy, **options)

    def decapsulate(self, ct, sk, **options):
        return self.call("crypto_kem_dec", self.scheme.parameters.message_bytes, ct, sk, **options)


@pytest.fixture(scope="session")
def load_runtime(tmp_path_factory, need_tool):
    """`load_runtime(export, cc=None)` gives a Runtime."""

    @cache
    def hooks():
        library = tmp_path_factory.mktemp("hooks") / "trace_hook.so"
        source = Path(__file__).with_name("trace_hook.c")
        subprocess.run(
            [need_tool("cc"), "-O2", "-shared", "-fPIC", source, "-o", library], check=True
        )
        return ctypes.CDLL(str(library))

    return lambda export, cc=None: Runtime(export, tmp_path_factory.mktemp("sike"), cc, hooks)
