//! Tells this build of oxjit from every other, without reading its file.

use libc::{PT_LOAD, PT_NOTE, c_int, c_void, dl_phdr_info};
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

const GNU_BUILD_ID: u32 = 3;

/// The linker's hash of the library or program that holds this code, or failing that its file's size and times.
pub(super) fn identity() -> Option<Vec<u8>> {
    let mut found = None::<Vec<u8>>;
    // SAFETY: `visit` takes this type of data, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

unsafe extern "C" fn visit(object: *mut dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
    // SAFETY: the loader describes an object that stays loaded during this call.
    let (object, segments) =
        unsafe { (&*object, std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into())) };
    let ranges = |kind| {
        let chosen = segments.iter().filter(move |segment| segment.p_type == kind);
        chosen.map(|segment| (object.dlpi_addr.wrapping_add(segment.p_vaddr) as usize, segment.p_memsz as usize))
    };
    let here = (identity as fn() -> _) as usize;
    if !ranges(PT_LOAD).any(|(start, length)| here.wrapping_sub(start) < length) {
        return 0;
    }
    // SAFETY: notes are loaded with their object, its name is a C string, and `identity` passed `found`.
    unsafe {
        let notes = |(start, length)| std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), length);
        let linked = ranges(PT_NOTE).map(notes).find_map(build_id).map(<[u8]>::to_vec);
        *found.cast::<Option<Vec<u8>>>() = linked.or_else(|| file_identity(CStr::from_ptr(object.dlpi_name)));
    }
    1
}

fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?));
        let name_length = word(0)? as usize;
        let length = word(4)? as usize;
        let kind = word(8)?;
        let start = 12 + name_length.next_multiple_of(4);
        if kind == GNU_BUILD_ID && notes.get(12..start)? == b"GNU\0" {
            return notes.get(start..start + length);
        }
        notes = notes.get(start + length.next_multiple_of(4)..)?;
    }
}

fn file_identity(name: &CStr) -> Option<Vec<u8>> {
    // The loader gives the program itself no name.
    let path = if name.is_empty() { OsStr::new("/proc/self/exe") } else { OsStr::from_bytes(name.to_bytes()) };
    let file = std::fs::metadata(path).ok()?;
    Some(format!("{} {} {}.{}", file.ino(), file.size(), file.ctime(), file.ctime_nsec()).into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(name: &[u8], kind: u32, value: &[u8]) -> Vec<u8> {
        let header = [name.len() as u32, value.len() as u32, kind].map(u32::to_ne_bytes).concat();
        [&header, name, value].concat()
    }

    #[test]
    fn the_id_is_found_among_other_notes() {
        let others = [note(b"GNU\0", 1, b"abcd"), note(b"Go\0\0", GNU_BUILD_ID, b"efgh")].concat();
        assert_eq!(build_id(&others), None);
        assert_eq!(build_id(&[others, note(b"GNU\0", GNU_BUILD_ID, b"12345678")].concat()), Some(&b"12345678"[..]));
    }

    #[test]
    fn this_program_has_an_identity_either_way() {
        assert!(identity().is_some_and(|id| id.len() >= 8));
        assert!(file_identity(c"").is_some());
        assert_eq!(file_identity(c"/no/such/library.so"), None);
    }
}
