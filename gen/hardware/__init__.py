"""A core for an FPGA: its units, the microcode of the field's programs, and the Verilog of both.

field graph -> operations on cells -> schedule -> microcode -> Verilog, and C for the host
                 tracing, routines    scheduling   microcode       files
"""
