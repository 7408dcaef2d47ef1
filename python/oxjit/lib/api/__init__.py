"""oxjit's own functions and types, as compiled code sees them."""
