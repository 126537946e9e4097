"""How results read: tables, their columns, and the formats that they are written in."""
