//! Loads objects into this process, with LLVM's ORC.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use llvm_sys::error::LLVMErrorRef;
use llvm_sys::orc2::lljit::*;
use llvm_sys::orc2::*;
use object::{Object, ObjectSymbol};

use crate::debug_object::{DebugObject, anchor};
use crate::error::checked;
use crate::fork::NoFork;
use crate::{Error, machine};

static LINKER: Mutex<Option<Linker>> = Mutex::new(None);
/// What ORC reported on the side during the current operation. A failed lookup itself names no cause.
static REPORTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Code in memory. Dropping this frees it, so no thread may then be running it.
#[derive(Debug)]
pub struct Linked {
    entry: usize,
    library: Library,
    /// For each object, the length of its code, and a symbol with its place in that.
    anchors: Vec<(usize, CString, usize)>,
}

impl Linked {
    /// The address of the entry symbol.
    pub fn entry(&self) -> usize {
        self.entry
    }

    /// Where each object's code is.
    pub fn code_ranges(&self) -> Result<Vec<Range<usize>>, Error> {
        let find = |linker: &Linker, (length, symbol, offset): &(usize, CString, usize)| {
            linker.load(self.library, &[], symbol).map(|address| address - offset..address - offset + length)
        };
        with_linker(|linker| self.anchors.iter().map(|anchor| find(linker, anchor)).collect())
    }

    /// Takes the same objects as were linked, but with debugging information.
    pub fn described_by(&self, objects: &[&[u8]]) -> Result<Vec<DebugObject>, Error> {
        let describe = |(text, bytes): (Range<usize>, &&[u8])| match anchor(bytes) {
            Some((length, ..)) if length == text.len() => Ok(DebugObject { bytes: bytes.to_vec(), text }),
            _ => Err(Error::CodeGeneration("debugging information has changed the code".to_owned())),
        };
        self.code_ranges()?.into_iter().zip(objects).map(describe).collect()
    }
}

impl Drop for Linked {
    fn drop(&mut self) {
        // The linker exists already, since it made this.
        let _ = with_linker(|linker| {
            linker.recycle(self.library);
            Ok(())
        });
    }
}

/// Loads objects from [`compile_object`](crate::compile_object) into a namespace of their own. The symbols that none of
/// them defines are looked up with `resolve`, and then in the process.
pub fn link(objects: &[&[u8]], entry: &str, resolve: &dyn Fn(&str) -> Option<usize>) -> Result<Linked, Error> {
    // `resolve` is called before any lock is taken, so it may compile and link too.
    let imports = imports(objects, resolve).map_err(Error::Link)?;
    let entry = CString::new(entry).map_err(|_| Error::Link(format!("{entry:?} is not a symbol's name")))?;
    let named = |(length, name, offset)| Some((length, CString::new::<&str>(name).ok()?, offset));
    let anchors = objects.iter().filter_map(|object| named(anchor(object)?)).collect();
    with_linker(|linker| {
        let library = linker.library();
        let loaded = linker.define(library, &imports).and_then(|()| linker.load(library, objects, &entry));
        loaded.map(|entry| Linked { entry, library, anchors }).inspect_err(|_| linker.recycle(library))
    })
}

/// Makes the linker ahead of need. If that fails, the first link tries again and reports why.
pub(crate) fn prepare() {
    let _ = with_linker(|_| Ok(()));
}

/// What the objects use and none of them defines.
pub fn undefined_symbols<'a>(objects: &[&'a [u8]]) -> Result<Vec<&'a str>, String> {
    let invalid = |error: object::Error| format!("not a valid object file ({error})");
    // The linker makes this table itself.
    let (mut wanted, mut defined) = (BTreeSet::new(), BTreeSet::from(["_GLOBAL_OFFSET_TABLE_"]));
    for &object in objects {
        for symbol in object::File::parse(object).map_err(invalid)?.symbols().filter(ObjectSymbol::is_global) {
            let names = if symbol.is_undefined() { &mut wanted } else { &mut defined };
            names.insert(symbol.name().map_err(invalid)?);
        }
    }
    Ok(wanted.difference(&defined).copied().collect())
}

fn imports(objects: &[&[u8]], resolve: &dyn Fn(&str) -> Option<usize>) -> Result<Vec<(CString, usize)>, String> {
    let mut imports = Vec::new();
    for name in undefined_symbols(objects)? {
        let c_name = CString::new(name).map_err(|error| error.to_string())?;
        let address = resolve(name).or_else(|| process_symbol(&c_name));
        imports.push((c_name, address.ok_or_else(|| format!("undefined symbol {name:?}"))?));
    }
    Ok(imports)
}

fn process_symbol(name: &CStr) -> Option<usize> {
    // SAFETY: the name is a C string. The default scope includes our own libraries, even in a locally loaded module.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address as usize)
}

fn with_linker<T>(work: impl FnOnce(&mut Linker) -> Result<T, String>) -> Result<T, Error> {
    let no_fork = NoFork::enter();
    let mut linker = LINKER.lock().unwrap_or_else(PoisonError::into_inner);
    let result = match &mut *linker {
        Some(linker) => work(linker),
        None => Linker::new(&no_fork).and_then(|new| work(linker.insert(new))),
    };
    let reports = std::mem::take(&mut *REPORTS.lock().unwrap_or_else(PoisonError::into_inner));
    result.map_err(|message| Error::Link(if reports.is_empty() { message } else { reports.join("\n") }))
}

/// One module's symbols and memory.
#[derive(Clone, Copy, Debug)]
struct Library(LLVMOrcJITDylibRef);

// SAFETY: a library is only a handle, which is used with the linker's lock held.
unsafe impl Send for Library {}
// SAFETY: as for `Send`.
unsafe impl Sync for Library {}

/// Never dropped. ORC does all its work on the calling thread, so a forked child can go on using it.
struct Linker {
    jit: LLVMOrcLLJITRef,
    session: LLVMOrcExecutionSessionRef,
    /// ORC's C interface can empty a library but not destroy it.
    empty_libraries: Vec<Library>,
    libraries_made: usize,
}

// SAFETY: ORC's objects belong to no thread.
unsafe impl Send for Linker {}

impl Linker {
    fn new(no_fork: &NoFork) -> Result<Self, String> {
        extern "C" fn report(_: *mut c_void, error: LLVMErrorRef) {
            // SAFETY: a reporter must consume its error.
            REPORTS.lock().unwrap_or_else(PoisonError::into_inner).extend(unsafe { checked(error) }.err());
        }

        machine::initialise(no_fork);
        let mut jit = ptr::null_mut();
        // SAFETY: a null builder asks for the defaults, and `jit` is used only if it was made.
        unsafe {
            checked(LLVMOrcCreateLLJIT(&mut jit, ptr::null_mut()))?;
            let session = LLVMOrcLLJITGetExecutionSession(jit);
            LLVMOrcExecutionSessionSetErrorReporter(session, report, ptr::null_mut());
            Ok(Self { jit, session, empty_libraries: Vec::new(), libraries_made: 0 })
        }
    }

    fn library(&mut self) -> Library {
        self.empty_libraries.pop().unwrap_or_else(|| {
            self.libraries_made += 1;
            let name = format!("oxjit{}\0", self.libraries_made);
            // SAFETY: the name is new, and ends in a nul.
            Library(unsafe { LLVMOrcExecutionSessionCreateBareJITDylib(self.session, name.as_ptr().cast()) })
        })
    }

    fn recycle(&mut self, library: Library) {
        // SAFETY: the library's owner has finished with it.
        unsafe {
            if checked(LLVMOrcJITDylibClear(library.0)).is_ok() {
                self.empty_libraries.push(library);
            }
            LLVMOrcSymbolStringPoolClearDeadEntries(LLVMOrcExecutionSessionGetSymbolStringPool(self.session));
        }
    }

    fn define(&self, library: Library, symbols: &[(CString, usize)]) -> Result<(), String> {
        const EXPORTED: u8 = LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsExported as u8;
        // SAFETY: the unit takes over the interned names, and the library takes over the unit unless it fails.
        unsafe {
            let pair = |(name, address): &(CString, usize)| LLVMOrcCSymbolMapPair {
                Name: LLVMOrcExecutionSessionIntern(self.session, name.as_ptr()),
                Sym: LLVMJITEvaluatedSymbol {
                    Address: *address as u64,
                    Flags: LLVMJITSymbolFlags { GenericFlags: EXPORTED, TargetFlags: 0 },
                },
            };
            let mut pairs: Vec<_> = symbols.iter().map(pair).collect();
            let unit = LLVMOrcAbsoluteSymbols(pairs.as_mut_ptr(), pairs.len());
            checked(LLVMOrcJITDylibDefine(library.0, unit)).inspect_err(|_| LLVMOrcDisposeMaterializationUnit(unit))
        }
    }

    /// Links the objects, and returns the address of `entry`.
    fn load(&self, library: Library, objects: &[&[u8]], entry: &CStr) -> Result<usize, String> {
        extern "C" fn receive(error: LLVMErrorRef, found: LLVMOrcCSymbolMapPairs, _: usize, result: *mut c_void) {
            // SAFETY: `load` passes its result, and a lookup of one symbol finds one unless it fails.
            unsafe { *result.cast::<Result<usize, String>>() = checked(error).map(|()| (*found).Sym.Address as usize) };
        }

        let mut result: Result<usize, String> = Err("the linker did not answer".to_owned());
        // SAFETY: ORC takes over the copy of each object, and the interned name too. With no threads of its own and no
        // other caller, it has answered by the time the lookup returns.
        unsafe {
            for object in objects {
                let copy =
                    LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), c"".as_ptr());
                checked(LLVMOrcLLJITAddObjectFile(self.jit, library.0, copy))?;
            }
            let mut place = LLVMOrcCJITDylibSearchOrderElement {
                JD: library.0,
                JDLookupFlags: LLVMOrcJITDylibLookupFlags::LLVMOrcJITDylibLookupFlagsMatchAllSymbols,
            };
            let mut symbol = LLVMOrcCLookupSetElement {
                Name: LLVMOrcExecutionSessionIntern(self.session, entry.as_ptr()),
                LookupFlags: LLVMOrcSymbolLookupFlags::LLVMOrcSymbolLookupFlagsRequiredSymbol,
            };
            let kind = LLVMOrcLookupKind::LLVMOrcLookupKindStatic;
            let answer = (&raw mut result).cast();
            LLVMOrcExecutionSessionLookup(self.session, kind, &mut place, 1, &mut symbol, 1, receive, answer);
        }
        result
    }
}
