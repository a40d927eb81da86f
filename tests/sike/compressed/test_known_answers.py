"""The compressed sets' known answers, and their fit in the STM32F407."""

import re

import pytest

from limbforge.sike.emulator import FLASH, SRAM
from limbforge.sike.kat import run_known_answers

SIZES = ["p434", "p503", "p610", "p751"]
full = pytest.mark.full


def passed(export, count, **options):
    answers = run_known_answers(export, count, **options)
    assert (answers.fault, answers.checked) == ("", count)
    return answers


def test_redundant_limbs_are_proved_and_give_the_answers_of_saturated_ones(compressed):
    """CI meets a known answer on saturated limbs, in the test of the memory map."""
    in_lanes = compressed("armv7-neon", "small", settings=("layout=redundant",), verified=True)
    answers = run_known_answers(in_lanes, 3)
    assert (answers.fault, answers.vectors) == ("", 3)
    assert answers.text == run_known_answers(compressed("cortex-m4", "small"), 3).text


@full
@pytest.mark.parametrize("target", ["cortex-m4", "armv7-neon", "armv8"])
@pytest.mark.parametrize("size", SIZES)
def test_the_first_vector_from_a_proved_field(compressed, size, target):
    passed(compressed(target, size, verified=True), 1)


@full
@pytest.mark.parametrize("size", SIZES)
def test_every_vector(compressed, size):
    passed(compressed("c", size), 100)


@pytest.mark.parametrize("size", [*(pytest.param(size, marks=full) for size in SIZES[:3]), "p751"])
def test_the_firmware_runs_inside_the_memory_map(compressed, size):
    """Unicorn maps only the STM32F407's memories. The stack keeps to SRAM1, its first 112 KB."""
    answers = passed(compressed("cortex-m4", size), 1, emulator="unicorn")
    stacks = re.findall(r"(\d+) bytes of stack", "\n".join(answers.remarks))
    keypair, encapsulate, decapsulate = map(int, stacks)
    assert (FLASH[1], SRAM[1]) == (1 << 20, 128 << 10)
    assert max(keypair, encapsulate) < 108 << 10
    assert decapsulate < 16 << 10
