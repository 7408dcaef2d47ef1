//! Where things are in the runtime's objects. The `oxjit` crate compares these with the structs when it is built.

/// Where an object's data starts.
pub const OBJECT_DATA: i64 = 64;
/// Where a list's fields are, from the start of its object.
pub const LIST_LENGTH: i64 = OBJECT_DATA;
pub const LIST_CAPACITY: i64 = OBJECT_DATA + 8;
pub const LIST_ITEMS: i64 = OBJECT_DATA + 16;
/// The number of words in one item.
pub const LIST_WORDS: i64 = OBJECT_DATA + 32;
/// An instance of a class is a list that never changes its length. This field leads to its members.
pub const OBJECT_MEMBERS: i64 = OBJECT_DATA + 56;
/// Where that field leads: they follow it.
pub const OBJECT_ROWS: i64 = OBJECT_DATA + 64;

/// The size of what the tasks of a loop make their random streams from.
pub const STREAM_KEY_BYTES: u32 = 32;

/// A buffer of this many bytes is not kept for a loop's next iteration once it is dead.
pub const LARGE_BUFFER: i64 = 1 << 20;

/// The identities of instances are even numbers, handed out in aligned blocks of this size.
pub const IDENTITY_BLOCK: i64 = 1 << 12;
