//! An object with DWARF, which describes code that has been loaded from its twin without.

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use oxjit_ir::Location;
use std::ops::Range;

const TEXT: &str = ".text";

pub struct DebugObject {
    pub bytes: Vec<u8>,
    /// Where the code is.
    pub text: Range<usize>,
}

/// The length of an object's code, and a symbol that can be looked up with its place in that code.
pub(crate) fn anchor(object: &[u8]) -> Option<(usize, &str, usize)> {
    let file = object::File::parse(object).ok()?;
    let text = file.section_by_name(TEXT)?;
    let symbol = file.symbols().find(|symbol| symbol.is_global() && symbol.section_index() == Some(text.index()))?;
    Some((text.size() as usize, symbol.name().ok()?, symbol.address() as usize))
}

impl DebugObject {
    /// Each run of instructions, with its line and then the calls that it was inlined into.
    pub fn lines(&self) -> Option<Vec<(Range<usize>, Vec<Location>)>> {
        let file = object::File::parse(&*self.bytes).ok()?;
        let sections = addr2line::gimli::DwarfSections::load(|id| self.relocated(&file, id).ok_or(())).ok()?;
        let dwarf: Dwarf<_> = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        let (context, mut lines) = (addr2line::Context::from_dwarf(dwarf).ok()?, Vec::new());
        for (start, length, _) in context.find_location_range(self.text.start as u64, self.text.end as u64).ok()? {
            let (mut frames, mut trace) = (context.find_frames(start).skip_all_loads().ok()?, Vec::new());
            while let Some(frame) = frames.next().ok()? {
                if let (Some(function), Some(addr2line::Location { file: Some(file), line: Some(line), .. })) =
                    (frame.function, frame.location)
                {
                    let function = function.raw_name().ok()?.into();
                    trace.push(Location { file: file.into(), function, line, columns: None });
                }
            }
            lines.push((start as usize..(start + length) as usize, trace));
        }
        Some(lines)
    }

    fn relocated(&self, file: &object::File, id: SectionId) -> Option<Vec<u8>> {
        let Some(section) = file.section_by_name(id.name()) else { return Some(Vec::new()) };
        let (mut bytes, text) = (section.data().ok()?.to_vec(), file.section_by_name(TEXT)?.index());
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(symbol).ok()?;
            let base = if symbol.section_index() == Some(text) { self.text.start as u64 } else { 0 };
            let value = (base + symbol.address()).wrapping_add_signed(relocation.addend()).to_le_bytes();
            let width = usize::from(relocation.size() / 8);
            bytes.get_mut(offset as usize..)?.get_mut(..width)?.copy_from_slice(&value[..width]);
        }
        Some(bytes)
    }

    /// The object as a debugger wants it: with the code's address in its section's header.
    pub fn placed(mut self) -> Option<Vec<u8>> {
        use object::elf::SectionHeader64;
        let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*self.bytes).ok()?;
        let header =
            std::ptr::from_ref(file.section_by_name(TEXT)?.elf_section_header()).addr() - self.bytes.as_ptr().addr();
        let field = header + std::mem::offset_of!(SectionHeader64<object::LittleEndian>, sh_addr);
        self.bytes[field..field + 8].copy_from_slice(&self.text.start.to_le_bytes());
        Some(self.bytes)
    }
}
