"""SIKE on a generated core for an FPGA. SIKE was broken in 2022: this is a test workload."""
