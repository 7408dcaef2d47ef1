//! Working memory, which is on the stack when it is small.

const ON_STACK: usize = 128;

/// None if there is not enough memory.
pub fn with_scratch<T: Copy + Default, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> Option<R> {
    let (mut small, mut large);
    let scratch = if len <= ON_STACK {
        small = [T::default(); ON_STACK];
        &mut small[..len]
    } else {
        large = Vec::new();
        large.try_reserve_exact(len).ok()?;
        large.resize(len, T::default());
        &mut large[..]
    };
    Some(work(scratch))
}
