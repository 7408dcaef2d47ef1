//! Generated code has an instruction for this. Only the IR's interpreter calls it.

symbols!(oxjit_prefetch);

extern "C" fn oxjit_prefetch(_address: i64) {}
