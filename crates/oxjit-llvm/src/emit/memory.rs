//! Addresses, reads and writes. Only a GPU needs them aligned. A bool takes a byte.

use super::device::initialiser;
use super::{DeviceConstant, Writer, mangled, ty};
use oxjit_ir::{Device, Lane, Op, OpKind, Ty, Value};
use std::fmt::Write;

fn in_memory(of: Ty) -> Ty {
    if of.lane() == Lane::Bool { of.with_lane(Lane::I8) } else { of }
}

impl Writer<'_> {
    pub(super) fn stack(&mut self, op: &Op, bytes: u32) {
        if let Some(used) = self.scratch_used {
            self.scratch_used = Some(used + u64::from(bytes).next_multiple_of(16));
            return self.line(format_args!("%{} = getelementptr i8, ptr %scratch.own, i64 {used}", op.result()));
        }
        let _ = writeln!(self.frame, "  %{} = alloca [{bytes} x i8], align 16", op.result());
    }

    /// The instruction that gives a symbol's address.
    pub(super) fn address_of(&mut self, name: &str) -> String {
        if !self.shared.gpu {
            // Its size is unknown, so LLVM assumes nothing about what lies around it.
            self.shared.declarations.insert(name.to_owned(), format!("@{name} = external global [0 x i8], align 1\n"));
            return format!("getelementptr i8, ptr @{name}, i64 0");
        }
        let Some(DeviceConstant { bytes, start, .. }) = self.shared.constants.iter().find(|known| known.name == name)
        else {
            // An array's owner, which means nothing on a device.
            return "getelementptr i8, ptr null, i64 0".to_owned();
        };
        let definition = format!("@{name} = internal addrspace(1) constant {}, align 16\n", initialiser(bytes));
        self.shared.declarations.insert(name.to_owned(), definition);
        format!("getelementptr i8, ptr addrspacecast (ptr addrspace(1) @{name} to ptr), i64 {start}")
    }

    pub(super) fn address(&mut self, op: &Op) -> String {
        let place = self.typed_list(&[op.base(), op.offset()]);
        self.temporary(format_args!("getelementptr i8, {place}"))
    }

    pub(super) fn access(&mut self, op: &Op) {
        let result = &op.results.first().map(|result| format!("%{result}")).unwrap_or_default();
        let address = self.address(op);
        let stored = op.written();
        let mask = op.mask();
        let of = self.func.ty(stored.unwrap_or_else(|| op.result()));
        let is_scattered = self.func.ty(op.offset()).is_vector();
        let held = in_memory(of);
        let (Ty::Vector(_, lanes), true) = (of, is_scattered || mask.is_some()) else {
            return match stored {
                Some(value) => self.store_with(&self.operand(value), of, &address, &self.promised(op, of)),
                None => {
                    self.load_with(result, of, &address, &self.promised(op, of));
                    self.load_as_pointer(op.result(), &address);
                }
            };
        };
        let mask = mask.map_or(format!("<{lanes} x i1> splat (i1 true)"), |mask| self.typed(mask));
        let (names, pointer, suffix) = match is_scattered {
            true => (["gather", "scatter"], format!("<{lanes} x ptr>"), format!("{}.v{lanes}p0", mangled(held))),
            false => (["load", "store"], "ptr".to_owned(), format!("{}.p0", mangled(held))),
        };
        let t = ty(held);
        let place = format!("{pointer} align 1 {address}, {mask}");
        match stored {
            Some(value) => {
                let value = self.as_stored(&self.operand(value), of);
                self.line(format_args!("call void @llvm.masked.{}.{suffix}({t} {value}, {place})", names[1]));
            }
            None => self.bind_loaded(
                result,
                of,
                &format!("call {t} @llvm.masked.{}.{suffix}({place}, {t} zeroinitializer)", names[0]),
            ),
        }
    }

    fn as_stored(&mut self, value: &str, of: Ty) -> String {
        if in_memory(of) == of {
            value.to_owned()
        } else {
            self.temporary(format_args!("zext {} {value} to {}", ty(of), ty(in_memory(of))))
        }
    }

    fn bind_loaded(&mut self, result: &str, of: Ty, load: &str) {
        if in_memory(of) == of {
            return self.line(format_args!("{result} = {load}"));
        }
        let bytes = self.temporary(format_args!("{load}"));
        self.line(format_args!("{result} = icmp ne {} {bytes}, zeroinitializer", ty(in_memory(of))));
    }

    pub(super) fn load(&mut self, result: &str, of: Ty, address: &str) {
        self.load_with(result, of, address, &format!("align {}", self.alignment(of)));
    }

    fn load_with(&mut self, result: &str, of: Ty, address: &str, facts: &str) {
        self.bind_loaded(result, of, &format!("load {}, ptr {address}, {facts}", ty(in_memory(of))));
    }

    pub(super) fn store(&mut self, value: &str, of: Ty, address: &str) {
        self.store_with(value, of, address, &format!("align {}", self.alignment(of)));
    }

    fn store_with(&mut self, value: &str, of: Ty, address: &str, facts: &str) {
        let value = self.as_stored(value, of);
        self.line(format_args!("store {} {value}, ptr {address}, {facts}", ty(in_memory(of))));
    }

    /// What is known of an access. LLVM joins neighbours that are aligned, and reads what cannot change by `ld.global.nc`.
    fn promised(&self, access: &Op, of: Ty) -> String {
        let (mut alignment, mut is_invariant) = (self.alignment(of), false);
        let mut distance = self.func.as_int(access.offset());
        let mut definition = self.func.def_op(access.base());
        while let Some(op) = definition {
            match op.kind {
                OpKind::Device(Device::Promise { alignment: promised, is_read_only }) => {
                    let shared = distance.map_or(1, |distance| 1 << (distance | i64::from(promised)).trailing_zeros());
                    alignment = alignment.max(shared);
                    is_invariant |= is_read_only;
                }
                OpKind::Offset => distance = None,
                _ => break,
            }
            definition = self.func.def_op(op.operand());
        }
        format!(
            "align {alignment}{}",
            if is_invariant && access.kind == OpKind::Read { ", !invariant.load !{}" } else { "" }
        )
    }

    fn alignment(&self, of: Ty) -> u32 {
        if self.shared.gpu { of.lane().bytes() } else { 1 }
    }

    pub(super) fn word(&mut self, words: &str, at: usize) -> String {
        self.temporary(format_args!("getelementptr i64, ptr {words}, i64 {at}"))
    }

    pub(super) fn read_words(&mut self, params: &[Value]) {
        for (at, &param) in params.iter().enumerate() {
            let address = self.word("%words", at);
            self.load(&format!("%{param}"), self.func.ty(param), &address);
            self.load_as_pointer(param, &address);
        }
    }

    /// A word that serves as an address is loaded as one, since LLVM's analyses stop at `inttoptr`.
    fn load_as_pointer(&mut self, word: Value, address: &str) {
        if let Some(is_loaded) = self.addresses.get_mut(&word) {
            *is_loaded = true;
            self.load(&format!("%{word}.pointer"), Ty::PTR, address);
        }
    }

    /// Scratch memory that holds these values, a word each.
    pub(super) fn words_in_frame(&mut self, values: &[Value]) -> String {
        let words = self.fresh();
        let _ = writeln!(self.frame, "  {words} = alloca [{} x i64]", values.len().max(1));
        for (at, &value) in values.iter().enumerate() {
            let address = self.word(&words, at);
            self.store(&self.operand(value), self.func.ty(value), &address);
        }
        words
    }
}
