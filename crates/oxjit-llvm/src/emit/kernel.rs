//! How a kernel gets its parameters, its local arrays and its stack, within the driver's limits on each.

use super::{Writer, ty};
use oxjit_ir::{EntityRef, Func, FuncId, Lane, Module, OpKind, Site, Ty, Value};

/// The words of a context that a failure fills in: the site, an unused one, and the values.
const FAILURE_WORDS: usize = 2 + Site::MAX_VALUES;
/// A launch takes 4,096 bytes of parameters, of which three words are ours.
const MAX_PARAMETERS: usize = 4096 / 8 - 3;
/// The driver reserves local memory for every thread that the GPU can hold: on an H100, 2 GiB for this much.
const MODEST_LOCAL_BYTES: u64 = 8 << 10;
/// How deep calls may go, besides their local arrays; and the room for the call that finds this out.
const RECURSION_BYTES: u64 = 16 << 10;
const LAST_CALL_BYTES: u64 = 2 << 10;

/// What a launch must know. A kernel takes its words, the fault record, and the number by which the host knows it.
#[derive(Clone, Debug)]
pub struct KernelForm {
    /// Profilers show it, so it has what it can keep of the function's own name.
    pub name: String,
    /// Whether it takes the address of its words in their place.
    pub reads_words: bool,
    /// For a kernel with large local arrays: their bytes in each thread. Its twin takes one more parameter, with room
    /// for those of every thread that is launched.
    pub scratch_bytes: Option<u64>,
    /// For a kernel that makes calls, which are all recursive: the stack that each thread needs.
    pub stack_bytes: Option<u64>,
}

fn local_bytes(func: &Func) -> u64 {
    let mut total = 0;
    func.walk(func.body, &mut |_, op| {
        total += if let OpKind::Stack(bytes) = op.kind { u64::from(bytes).next_multiple_of(16) } else { 0 };
    });
    total
}

/// The distance from a kernel's context beyond which a call raises.
pub(super) fn deepest_call(module: &Module, kernels: &[FuncId]) -> u64 {
    RECURSION_BYTES + module.reachable(kernels).into_iter().map(|id| local_bytes(&module.funcs[id])).sum::<u64>()
}

impl KernelForm {
    /// Of one among the kernels that are compiled together.
    pub fn of(module: &Module, kernels: &[FuncId], id: FuncId) -> KernelForm {
        let func = &module.funcs[id];
        let plain: String = func.name.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').take(64).collect();
        let makes_calls = func.any_op(func.body, |op| matches!(op.kind, OpKind::Call(_)));
        let stack_bytes = |deepest| deepest + 2 * (deepest - RECURSION_BYTES) + LAST_CALL_BYTES;
        KernelForm {
            name: format!("oxjit_{}_{plain}", id.index()),
            reads_words: func.params().len() > MAX_PARAMETERS,
            scratch_bytes: Some(local_bytes(func))
                .filter(|&bytes| bytes > MODEST_LOCAL_BYTES && func.results.is_empty()),
            stack_bytes: makes_calls.then(|| stack_bytes(deepest_call(module, kernels))),
        }
    }

    pub fn twin_name(&self) -> Option<String> {
        self.scratch_bytes.map(|_| format!("{}_in_scratch", self.name))
    }
}

impl Writer<'_> {
    pub(super) fn kernel_parameters(&mut self) -> String {
        self.frame += &format!("  %context = alloca [{FAILURE_WORDS} x i64]\n");
        let params = self.func.params();
        let own = if params.len() > MAX_PARAMETERS {
            self.read_words(params);
            "ptr %words, ".to_owned()
        } else {
            params.iter().map(|&param| self.parameter(param) + ", ").collect()
        };
        if self.scratch_used.is_none() {
            return own + "ptr %fault, i64 %number";
        }
        self.find_own_scratch();
        own + "ptr %fault, i64 %number, ptr %scratch"
    }

    fn parameter(&mut self, param: Value) -> String {
        let of = self.func.ty(param);
        if of.lane().is_pointer() || of.lane().bits() == 64 {
            return self.typed(param);
        }
        let narrow = if of.lane() == Lane::F32 { Ty::I32 } else { of };
        let bits = self.temporary(format_args!("trunc i64 %{param}.word to {}", ty(narrow)));
        self.line(format_args!("%{param} = bitcast {} {bits} to {}", ty(narrow), ty(of)));
        format!("i64 %{param}.word")
    }

    fn find_own_scratch(&mut self) {
        let mut place = "0".to_owned();
        for (register, axis) in ["ctaid", "tid"].into_iter().flat_map(|name| ['z', 'y', 'x'].map(|axis| (name, axis))) {
            let [extent, index] = ["n", ""].map(|prefix| {
                let narrow =
                    self.temporary(format_args!("call i32 @llvm.nvvm.read.ptx.sreg.{prefix}{register}.{axis}()"));
                self.temporary(format_args!("zext i32 {narrow} to i64"))
            });
            let before = self.temporary(format_args!("mul i64 {place}, {extent}"));
            place = self.temporary(format_args!("add i64 {before}, {index}"));
        }
        let bytes = local_bytes(self.func);
        self.line(format_args!("%scratch.own = getelementptr [{bytes} x i8], ptr %scratch, i64 {place}"));
    }

    /// Whether a call is near enough to the kernel's frame, whichever way the stack grows.
    pub(super) fn is_shallow(&mut self) -> String {
        let [here, top] =
            ["%here", "%context"].map(|pointer| self.temporary(format_args!("ptrtoint ptr {pointer} to i32")));
        let difference = self.temporary(format_args!("sub i32 {top}, {here}"));
        let depth = self.temporary(format_args!("call i32 @llvm.abs.i32(i32 {difference}, i1 false)"));
        let deepest = self.shared.deepest_call;
        self.temporary(format_args!("icmp ult i32 {depth}, {deepest}"))
    }
}
