//! Our IR, once it is free of arrays, as LLVM's text.
//!
//! Every function takes the runtime's context first and returns a status, which is not zero if it has raised. The
//! entry takes pointers to its argument and result words, a task takes a pointer to what it captured and its number,
//! and any other function takes its arguments and returns its results after the status.

mod arithmetic;
mod c_entry;
mod control;
mod debug_info;
mod device;
mod kernel;
mod memory;
mod operation;
mod runtime;
mod units;

pub use c_entry::{C_HANDLER, emit_c_entry};
pub use device::LaunchBounds;
pub use kernel::KernelForm;
use oxjit_ir::{
    Cast, Def, Device, EntityRef, Func, FuncId, Lane, Module, OpKind, RegionId, SecondaryMap, Site, Span, Ty, Value,
};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

/// The symbol of the entry function.
pub const ENTRY: &str = "oxjit_entry";

pub struct Emitted {
    pub text: String,
    /// A failure names one of these by its position.
    pub sites: Vec<(Arc<Site>, Span)>,
    /// In the order of the text, which goes on with what they share.
    definitions: Vec<units::Definition>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Entry,
    Task,
    Callee,
    Kernel,
    /// A device function that other code may call.
    Exported,
}

/// What the functions of a module add to as they are written.
#[derive(Default)]
struct Shared {
    sites: Vec<(Arc<Site>, Span)>,
    declarations: BTreeMap<String, String>,
    gpu: bool,
    bounds: LaunchBounds,
    constants: Vec<DeviceConstant>,
    shared_arrays: Vec<Device>,
    /// The most values that any check so far gives its message.
    max_values: usize,
    deepest_call: u64,
    debug_info: Option<debug_info::DebugInfo>,
}

/// The edges into a block, each with the values that it brings.
type Edges = Vec<(String, Vec<String>)>;

struct Writer<'a> {
    func: &'a Func,
    role: Role,
    shared: &'a mut Shared,
    /// The top of the entry block, for allocas.
    frame: String,
    text: String,
    block: String,
    names: u32,
    span: Span,
    edges: SecondaryMap<RegionId, Edges>,
    /// The edges to the block that records a failure, and whether a callee's failure passes through.
    failures: Edges,
    unwinds: bool,
    slots: u32,
    in_epilogue: bool,
    /// In a kernel's twin: the bytes of the thread's scratch memory that local arrays have taken so far.
    scratch_used: Option<u64>,
    /// The integers that are cast to pointers, and whether each has been loaded as a pointer too.
    addresses: BTreeMap<Value, bool>,
}

/// The contents of a constant array, which a GPU needs in its module.
pub struct DeviceConstant {
    pub name: String,
    pub bytes: Vec<u8>,
    /// Where among them the symbol points.
    pub start: usize,
}

/// The functions that run on the host.
pub fn emit(module: &Module) -> Emitted {
    emit_for_host(module, Shared::default())
}

/// As [`emit`], with debugging information, which changes no instruction.
pub fn emit_with_lines(module: &Module) -> Emitted {
    let debug_info = Some(debug_info::DebugInfo::new(module.sources.clone()));
    emit_for_host(module, Shared { debug_info, ..Shared::default() })
}

fn emit_for_host(module: &Module, shared: Shared) -> Emitted {
    let mut tasks = Vec::new();
    for func in module.funcs.values() {
        func.walk(func.body, &mut |_, op| {
            tasks.extend(if let OpKind::Launch(task) = op.kind { Some(task) } else { None })
        });
    }
    let role = |id| match id {
        Module::ENTRY => Role::Entry,
        _ if tasks.contains(&id) => Role::Task,
        _ => Role::Callee,
    };
    let wanted = module.reachable(&[Module::ENTRY]).into_iter().map(|id| Wanted::new(id, role(id), symbol(id)));
    emit_all(module, wanted.collect(), shared)
}

/// These kernels for a GPU, each in its [`KernelForm`]. One that has results becomes a device function.
pub fn emit_for_gpu(
    module: &Module,
    kernels: &[FuncId],
    constants: Vec<DeviceConstant>,
    bounds: LaunchBounds,
) -> Emitted {
    let mut wanted = Vec::new();
    // A kernel reports as many values as any check in it or in a callee has.
    for id in module.reachable(kernels).into_iter().rev() {
        if !kernels.contains(&id) {
            wanted.push(Wanted::new(id, Role::Callee, symbol(id)));
            continue;
        }
        let form = KernelForm::of(module, kernels, id);
        let role = if module.funcs[id].results.is_empty() { Role::Kernel } else { Role::Exported };
        wanted.push(Wanted::new(id, role, format!("@{}", form.name)));
        wanted
            .extend(form.twin_name().map(|name| Wanted { is_twin: true, ..Wanted::new(id, role, format!("@{name}")) }));
    }
    let deepest_call = kernel::deepest_call(module, kernels);
    emit_all(module, wanted, Shared { gpu: true, constants, bounds, deepest_call, ..Shared::default() })
}

/// A definition to write.
struct Wanted {
    id: FuncId,
    role: Role,
    name: String,
    is_twin: bool,
}

impl Wanted {
    fn new(id: FuncId, role: Role, name: String) -> Wanted {
        Wanted { id, role, name, is_twin: false }
    }
}

fn emit_all(module: &Module, wanted: Vec<Wanted>, mut shared: Shared) -> Emitted {
    let (mut text, mut definitions) = (String::new(), Vec::new());
    for Wanted { id, role, name, is_twin } in wanted {
        let (frame, body, edges, failures) = Default::default();
        let writer = Writer {
            func: &module.funcs[id],
            role,
            shared: &mut shared,
            frame,
            text: body,
            block: "%start".to_owned(),
            names: 0,
            span: Span::default(),
            edges,
            failures,
            unwinds: false,
            slots: 0,
            in_epilogue: false,
            scratch_used: is_twin.then_some(0),
            addresses: BTreeMap::new(),
        };
        let (header, body) = writer.function(&name);
        let linkage = if matches!(role, Role::Task | Role::Callee) { "internal " } else { "" };
        text += &format!("define {linkage}{header}");
        let start = text.len();
        text += &body;
        definitions.push(units::Definition { header, body: start..text.len() });
    }
    let attributes = if shared.gpu { "convergent" } else { "\"probe-stack\"=\"inline-asm\"" };
    text.extend(shared.declarations.into_values());
    text += &format!("attributes #0 = {{ nounwind {attributes} }}\n");
    text += "!0 = !{!\"branch_weights\", i32 2000, i32 1}\n!1 = !{!\"branch_weights\", i32 1, i32 2000}\n";
    text += "!2 = !{!\"branch_weights\", i32 1, i32 1}\n";
    text += "!3 = distinct !{!3, !4}\n!4 = !{!\"llvm.loop.align\", i32 64}\n";
    text.extend(shared.debug_info.map(debug_info::DebugInfo::finish));
    Emitted { text, sites: shared.sites, definitions }
}

/// A short loop that straddles two cache lines takes up to half as long again.
const ALIGNED_LOOP: &str = ", !llvm.loop !3";
const CONTEXT: &str = "ptr noalias %context";
const LIKELY: &str = ", !prof !0";
const BRIEF: &str = ", !prof !2";
const UNLIKELY: &str = ", !prof !1";

pub(crate) fn symbol(id: FuncId) -> String {
    if id == Module::ENTRY { format!("@{ENTRY}") } else { format!("@f{}", id.index()) }
}

fn ty(of: Ty) -> String {
    let lane = match of.lane() {
        Lane::F32 => "float".to_owned(),
        Lane::F64 => "double".to_owned(),
        Lane::Ptr | Lane::Object => "ptr".to_owned(),
        integer @ (Lane::Bool | Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64) => format!("i{}", integer.bits()),
    };
    match of {
        Ty::Vector(_, lanes) => format!("<{lanes} x {lane}>"),
        Ty::Scalar(_) | Ty::Array(_) => lane,
    }
}

/// How a type is spelt in the name of an intrinsic.
fn mangled(of: Ty) -> String {
    let lane = match of.lane() {
        Lane::F32 => "f32".to_owned(),
        Lane::F64 => "f64".to_owned(),
        Lane::Ptr | Lane::Object => "p0".to_owned(),
        integer @ (Lane::Bool | Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64) => format!("i{}", integer.bits()),
    };
    match of {
        Ty::Vector(_, lanes) => format!("v{lanes}{lane}"),
        Ty::Scalar(_) | Ty::Array(_) => lane,
    }
}

fn return_type(results: &[Ty]) -> String {
    format!("{{ i32{} }}", results.iter().map(|&result| format!(", {}", ty(result))).collect::<String>())
}

impl Writer<'_> {
    /// Its header, without linkage, and its body.
    fn function(mut self, name: &str) -> (String, String) {
        let func = self.func;
        let described =
            self.shared.debug_info.as_mut().map_or(String::new(), |info| format!(" !dbg !{}", info.enter(func)));
        func.walk(func.body, &mut |_, op| {
            if let OpKind::Slot(slot) | OpKind::Allocate { slot, .. } = op.kind {
                self.slots = self.slots.max(slot + 1);
            }
            if op.kind == OpKind::Cast(Cast::Bits) && func.ty(op.operand()) == Ty::I64 {
                self.addresses.extend(func.lane(op.result()).is_pointer().then_some((op.operand(), false)));
            }
        });
        if self.slots > 0 {
            let count = self.slots;
            self.frame = format!("  %slots = alloca [{count} x ptr]\n");
            self.line(format_args!("call void @llvm.memset.p0.i64(ptr %slots, i8 0, i64 {}, i1 false)", 8 * count));
        }
        let (head, params) = match self.role {
            Role::Entry => {
                self.read_words(func.params());
                ("i32".to_owned(), format!("{CONTEXT}, ptr noalias %words, ptr noalias %results"))
            }
            Role::Task => {
                self.read_words(&func.params()[1..]);
                ("i32".to_owned(), format!("{CONTEXT}, ptr noalias %words, {}", self.typed(func.params()[0])))
            }
            Role::Kernel => ("ptx_kernel void".to_owned(), self.kernel_parameters()),
            Role::Callee | Role::Exported => {
                if self.role == Role::Callee {
                    self.check_stack();
                }
                let params: String = func.params().iter().map(|&param| format!(", {}", self.typed(param))).collect();
                let convention = if self.role == Role::Callee { "fastcc " } else { "" };
                (format!("{convention}{}", return_type(&func.results)), format!("{CONTEXT}{params}"))
            }
        };
        self.region(func.body);
        self.epilogue();
        let bounds = if self.role == Role::Kernel { self.shared.bounds.attributes() } else { String::new() };
        (
            format!("{head} {name}({params}) #0{bounds}"),
            format!("{described} {{\nstart:\n{}{}}}\n", self.frame, self.text),
        )
    }

    fn line(&mut self, line: std::fmt::Arguments) {
        // Writing to a `String` cannot fail.
        let _ = match &mut self.shared.debug_info {
            Some(info) => writeln!(self.text, "  {line}, !dbg !{}", info.location(self.span)),
            None => writeln!(self.text, "  {line}"),
        };
    }

    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("%t{}", self.names)
    }

    /// Writes an instruction and gives the name of its result.
    fn temporary(&mut self, instruction: std::fmt::Arguments) -> String {
        let name = self.fresh();
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    fn start_block(&mut self, label: String) {
        let _ = writeln!(self.text, "{}:", &label[1..]);
        self.block = label;
    }

    fn operand(&self, value: Value) -> String {
        let Def::Const(bits) = self.func.def(value) else { return format!("%{value}") };
        let lane = self.func.lane(value);
        let scalar = match lane {
            // LLVM writes a float as the double of the same value.
            Lane::F32 => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
            Lane::F64 => format!("0x{bits:016X}"),
            Lane::Ptr | Lane::Object => "null".to_owned(),
            Lane::Bool => (bits != 0).to_string(),
            Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64 => lane.sign_extend(bits).to_string(),
        };
        if self.func.ty(value).is_vector() { format!("splat ({} {scalar})", ty(Ty::Scalar(lane))) } else { scalar }
    }

    fn typed(&self, value: Value) -> String {
        format!("{} {}", ty(self.func.ty(value)), self.operand(value))
    }

    fn typed_list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.typed(value)).collect::<Vec<_>>().join(", ")
    }
}
