"""Loops: the shared subroutines of small code, and strips that fit an instruction cache."""
