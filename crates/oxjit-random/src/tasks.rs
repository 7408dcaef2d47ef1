//! A stream for each task of a threaded loop. The loop draws a key from its own thread's states, and each task's states
//! follow from that and the task's number. So the numbers depend on the seed alone, whichever thread runs a task.

use crate::state::{Stream, with_state};
use crate::twister::Twister;
use oxjit_runtime::Object;

oxjit_runtime::symbols!(oxjit_draw_stream_key, oxjit_enter_stream, oxjit_leave_stream);

const STREAMS: [Stream; 2] = [Stream::NumPy, Stream::Python];

type Key = [[u64; 2]; 2];

const _: () = assert!(size_of::<Key>() == oxjit_abi::STREAM_KEY_BYTES as usize);

/// A thread's own states, which it gets back when this is dropped, even if its task raises.
struct Suspended([Twister; 2]);

impl Suspended {
    fn swap(&mut self) {
        for (stream, own) in STREAMS.into_iter().zip(&mut self.0) {
            with_state(stream, |state| std::mem::swap(state, own));
        }
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        self.swap();
    }
}

/// # Safety
/// There must be room for a key.
unsafe extern "C" fn oxjit_draw_stream_key(key: *mut Key) {
    let word = |state: &mut Twister| u64::from(state.next_u32()) << 32 | u64::from(state.next_u32());
    let drawn = STREAMS.map(|stream| with_state(stream, |state| [word(state), word(state)]));
    // SAFETY: the caller vouches for the room.
    unsafe { key.write(drawn) };
}

/// Null if there is no memory, which changes nothing.
///
/// # Safety
/// `key` must have been drawn. The result must be left, or freed, on this thread.
unsafe extern "C" fn oxjit_enter_stream(key: *const Key, task: u64) -> *mut Object {
    // SAFETY: the caller vouches for the key.
    let mut suspended = Suspended(unsafe { key.read() }.map(|key| Twister::for_task(key, task)));
    suspended.swap();
    Object::holding(Some(suspended))
}

/// # Safety
/// `suspended` must be from [`oxjit_enter_stream`] on this thread.
unsafe extern "C" fn oxjit_leave_stream(suspended: *mut Object) {
    // SAFETY: the caller vouches for the object.
    unsafe { Object::held::<Option<Suspended>>(suspended) }.into_iter().for_each(|suspended| *suspended = None);
}
