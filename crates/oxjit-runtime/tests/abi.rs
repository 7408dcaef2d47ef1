use std::mem::offset_of;

use oxjit_runtime::*;

#[test]
fn the_context_has_the_layout_that_compiled_code_assumes() {
    assert_eq!([offset_of!(Context, site), offset_of!(Context, stack_limit), offset_of!(Context, values)], [0, 8, 16]);
    assert_eq!((offset_of!(Context, budget), size_of::<Context>()), (272, 280));
}

#[test]
fn recursion_stops_at_the_stack_limit_with_room_to_spare() {
    fn descend(limit: usize) -> usize {
        let frame = std::hint::black_box([0u8; 512]);
        if frame.as_ptr().addr() < limit {
            return std::hint::black_box(&[1u8; 16 << 10])[0].into();
        }
        descend(limit) + std::hint::black_box(&frame).len()
    }
    for size in [128 << 10, 1 << 20, 16 << 20] {
        let thread = std::thread::Builder::new().stack_size(size).spawn(|| descend(Context::new().stack_limit));
        assert!(thread.unwrap().join().unwrap() > size / 8);
    }
}

#[test]
fn entry_points_are_found_by_name() {
    assert_eq!(symbol_address("oxjit_allocate"), Some(oxjit_allocate as *const () as usize));
    assert_eq!(symbol_address("oxjit_parallel"), Some(oxjit_parallel as *const () as usize));
    for name in ["hold", "release_slots", "retain", "release", "get_num_threads", "set_num_threads", "get_thread_id"] {
        assert!(symbol_address(&format!("oxjit_{name}")).is_some(), "{name}");
    }
    assert_eq!(symbol_address("malloc"), None);
}
