bug: CP takes X and Y from the difference instead of the operand
file: alu.c
old: subtract(a, value, 0), restore_flags(XYF, value)
new: subtract(a, value, 0)
feedback: ["FAILED X and Y/b8 CP B", "f: expected"]
