"""The one table of operations: their arguments, their meaning, their ranges and how to build them.

An operation is built by its algorithm on the levels that `kernel_on` names. On any other level it
is a formula of the library (`templates/library/`), which calls the levels below.
"""

from limbforge.gen.model.contracts import Contract
from limbforge.gen.program.operations.adapters import ADAPTERS
from limbforge.gen.program.operations.fiat import FIAT_OPERATIONS
from limbforge.gen.program.operations.field import FIELD_OPERATIONS
from limbforge.gen.program.operations.foreign import FOREIGN_OPERATIONS
from limbforge.gen.program.operations.rows import (
    FiatConstant,
    Holds,
    Levels,
    Offset,
    OperationRow,
    Slot,
)

__all__ = [
    "OPERATIONS",
    "FiatConstant",
    "Holds",
    "Levels",
    "Offset",
    "OperationRow",
    "Slot",
    "stated_as",
]

OPERATIONS = FIELD_OPERATIONS | FOREIGN_OPERATIONS | FIAT_OPERATIONS | ADAPTERS


def stated_as(contract: Contract) -> str:
    """Return the manifest's name for a function's operation."""
    row = OPERATIONS.get(contract.operation)
    return (row and row.stated_as) or contract.operation
