//! Fails the build if the compiler and the runtime disagree on where things are.

use oxjit_ir::{Site, abi};
use oxjit_runtime::{Context, List, Object};
use std::mem::offset_of;

const _: () = {
    let data = Object::DATA_OFFSET;
    assert!(abi::OBJECT_DATA as usize == data);
    assert!(abi::LIST_LENGTH as usize == data + offset_of!(List, length));
    assert!(abi::LIST_CAPACITY as usize == data + offset_of!(List, capacity));
    assert!(abi::LIST_ITEMS as usize == data + offset_of!(List, items));
    assert!(abi::LIST_WORDS as usize == data + offset_of!(List, words));
    assert!(abi::OBJECT_MEMBERS as usize == data + offset_of!(List, members));
    assert!(abi::OBJECT_ROWS as usize == data + size_of::<List>());
    assert!(offset_of!(Context, budget) - offset_of!(Context, values) == 8 * Site::MAX_VALUES);
    assert!(oxjit_cuda::FAULT_WORDS >= 3 + Site::MAX_VALUES);
};
