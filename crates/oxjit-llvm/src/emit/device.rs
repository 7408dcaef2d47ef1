//! What kernels do: on a GPU all of it, and on the host what is left once they have become loops.

use super::{Writer, ty};
use oxjit_ir::{Atomic, Collective, Device, EntityRef, FenceScope, FuncId, Math, Op, Register, Ty, Value};

/// What the driver's compiler is told when it allots a kernel's registers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LaunchBounds {
    pub max_threads: Option<u32>,
    /// To be resident on one multiprocessor.
    pub min_blocks: Option<u32>,
    pub max_registers: Option<u32>,
}

impl LaunchBounds {
    pub(super) fn attributes(self) -> String {
        let all = [("maxntid", self.max_threads), ("minctasm", self.min_blocks), ("maxnreg", self.max_registers)];
        all.into_iter().filter_map(|(name, bound)| Some(format!(" \"nvvm.{name}\"=\"{}\"", bound?))).collect()
    }
}

/// Bytes as the initialiser of a global.
pub(super) fn initialiser(bytes: &[u8]) -> String {
    let escaped: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
    format!("[{} x i8] c\"{escaped}\"", bytes.len())
}

impl Writer<'_> {
    pub(super) fn device(&mut self, op: &Op, device: &Device) {
        let narrow = match device {
            Device::Register(register) => format!("call i32 @llvm.nvvm.read.ptx.sreg.{}()", register_name(*register)),
            Device::Shared(..) | Device::DynamicShared => return self.shared_memory(op.result(), device),
            // The accesses through it carry the promise.
            Device::Promise { .. } => {
                return self.line(format_args!(
                    "%{} = getelementptr i8, {}, i64 0",
                    op.result(),
                    self.typed(op.operand())
                ));
            }
            Device::Collective(collective) => self.collective(*collective, &op.args),
            Device::Fence(_) if !self.shared.gpu => return self.line(format_args!("fence seq_cst")),
            Device::Fence(scope) => {
                let level = match scope {
                    FenceScope::Block => "cta",
                    FenceScope::Device => "gl",
                    FenceScope::System => "sys",
                };
                return self.line(format_args!("call void @llvm.nvvm.membar.{level}()"));
            }
            Device::Sleep if !self.shared.gpu => return,
            Device::Sleep => {
                let time = self.narrowed(op.operand());
                return self.line(format_args!("call void @llvm.nvvm.nanosleep({time})"));
            }
            Device::Print(format) => return self.print(format, &op.args),
        };
        let narrow = self.temporary(format_args!("{narrow}"));
        self.line(format_args!("%{} = zext i32 {narrow} to i64", op.result()));
    }

    pub(super) fn approximate(&mut self, op: &Op, function: Math) {
        let instruction = match function {
            Math::Exp2 => "ex2",
            Math::Log2 => "lg2",
            Math::Sin | Math::Cos => function.name(),
            _ => unreachable!("the `gpu` pass expands the others"),
        };
        let x = self.typed(op.operand());
        self.line(format_args!(
            "%{} = call float asm \"{instruction}.approx.f32 $0, $1;\", \"=f,f\"({x})",
            op.result()
        ));
    }

    fn narrowed(&mut self, value: Value) -> String {
        let typed = self.typed(value);
        format!("i32 {}", self.temporary(format_args!("trunc {typed} to i32")))
    }

    fn flag(&mut self, value: Value) -> String {
        let typed = self.typed(value);
        format!("i1 {}", self.temporary(format_args!("icmp ne {typed}, 0")))
    }

    /// The instruction that gives the collective's 32-bit result.
    fn collective(&mut self, collective: Collective, args: &[Value]) -> String {
        let call = match (collective, args) {
            (Collective::Barrier, _) => "barrier.cta.sync.all(i32 0)".to_owned(),
            (Collective::BarrierCount, &[flag]) => format!("barrier.cta.red.popc.all(i32 0, {})", self.flag(flag)),
            (Collective::Warp, &[mask]) => format!("bar.warp.sync({})", self.narrowed(mask)),
            (Collective::Ballot, &[mask, flag]) => {
                format!("vote.ballot.sync({}, {})", self.narrowed(mask), self.flag(flag))
            }
            (Collective::Shuffle, &[mask, value, lane]) => {
                let [mask, value, lane] = [mask, value, lane].map(|operand| self.narrowed(operand));
                format!("shfl.sync.idx.i32({mask}, {value}, {lane}, i32 31)")
            }
            (Collective::Match, &[mask, value]) => {
                format!("match.any.sync.i64({}, {})", self.narrowed(mask), self.typed(value))
            }
            (Collective::Active, _) => "activemask()".to_owned(),
            (
                Collective::BarrierCount
                | Collective::Warp
                | Collective::Ballot
                | Collective::Shuffle
                | Collective::Match,
                _,
            ) => {
                unreachable!("the verifier counts the operands")
            }
        };
        if !matches!(collective, Collective::Barrier | Collective::Warp) {
            return format!("call i32 @llvm.nvvm.{call}");
        }
        self.line(format_args!("call void @llvm.nvvm.{call}"));
        "add i32 0, 0".to_owned()
    }

    fn shared_memory(&mut self, result: Value, array: &Device) {
        let known = &mut self.shared.shared_arrays;
        let number = known.iter().position(|other| other == array).unwrap_or_else(|| {
            known.push(array.clone());
            known.len() - 1
        });
        let definition = match array {
            Device::Shared(_, bytes) => format!("internal addrspace(3) global [{} x i8] undef", bytes.max(&1)),
            _ => "external addrspace(3) global [0 x i8]".to_owned(),
        };
        let name = format!("oxjit_shared_{number}");
        self.line(format_args!("%{result} = addrspacecast ptr addrspace(3) @{name} to ptr"));
        self.shared.declarations.insert(name.clone(), format!("@{name} = {definition}, align 16\n"));
    }

    fn print(&mut self, format: &str, values: &[Value]) {
        let name = format!("oxjit_format_{}", self.shared.declarations.len());
        let text = format.replace('\0', "") + "\0";
        let definition = format!("@{name} = private constant {}\n", initialiser(text.as_bytes()));
        self.shared.declarations.insert(name.clone(), definition);
        let words = self.words_in_frame(values);
        let (function, result) = if self.shared.gpu { ("vprintf", "i32") } else { ("oxjit_print_format", "void") };
        let call = self.external(function, result, &[format!("ptr @{name}"), format!("ptr {words}")], "");
        self.line(format_args!("{call}"));
    }

    pub(super) fn queue_kernel(&mut self, op: &Op, kernel: FuncId) {
        let words = self.words_in_frame(&op.args);
        let args = [format!("i64 {}", kernel.index()), format!("ptr {words}"), format!("i64 {}", op.args.len())];
        let call = self.external("oxjit_device_launch", "i64", &args, "");
        self.line(format_args!("%{} = {call}", op.result()));
    }

    pub(super) fn atomic(&mut self, op: &Op, atomic: Atomic) {
        let address = self.address(op);
        let result = op.result();
        let value = op.atomic_operands().first().map(|&value| self.typed(value)).unwrap_or_default();
        let order = if self.shared.gpu { "syncscope(\"device\") monotonic" } else { "seq_cst" };
        let name = match atomic {
            Atomic::CompareAndSwap => {
                let expected = self.typed(op.expected());
                let of = ty(self.func.ty(result));
                let pair = self.temporary(format_args!("cmpxchg ptr {address}, {expected}, {value} {order} monotonic"));
                return self.line(format_args!("%{result} = extractvalue {{ {of}, i1 }} {pair}, 0"));
            }
            Atomic::Load => {
                let of = self.func.ty(result);
                let alignment = of.lane().bytes();
                return self.line(format_args!(
                    "%{result} = load atomic {}, ptr {address} {order}, align {alignment}",
                    ty(of)
                ));
            }
            Atomic::Add => "add",
            Atomic::FAdd => "fadd",
            Atomic::And => "and",
            Atomic::Or => "or",
            Atomic::Xor => "xor",
            Atomic::SMin => "min",
            Atomic::SMax => "max",
            Atomic::UMin => "umin",
            Atomic::UMax => "umax",
            Atomic::Increment => "uinc_wrap",
            Atomic::Decrement => "udec_wrap",
            Atomic::Exchange => "xchg",
        };
        self.line(format_args!("%{result} = atomicrmw {name} ptr {address}, {value} {order}"));
    }

    /// The first thread to fail claims the fault record, and copies its failure there.
    pub(super) fn report_fault(&mut self) {
        // The record is in the host's memory, where millions of atomic operations would take minutes.
        let claimed = self.temporary(format_args!("load atomic i64, ptr %fault monotonic, align 8"));
        let is_free = self.temporary(format_args!("icmp eq i64 {claimed}, 0"));
        self.line(format_args!("br i1 {is_free}, label %claim, label %reported"));
        self.start_block("%claim".to_owned());
        let claim = self.temporary(format_args!("cmpxchg ptr %fault, i64 0, i64 %number monotonic monotonic"));
        let is_first = self.temporary(format_args!("extractvalue {{ i64, i1 }} {claim}, 1"));
        self.line(format_args!("br i1 {is_first}, label %report, label %reported"));
        self.start_block("%report".to_owned());
        for word in (0..2 + self.shared.max_values.max(2)).filter(|&word| word != 1) {
            let from = self.word("%context", word);
            let to = self.word("%fault", 1 + word);
            let value = self.fresh();
            self.load(&value, Ty::I64, &from);
            self.store(&value, Ty::I64, &to);
        }
        self.line(format_args!("br label %reported"));
        self.start_block("%reported".to_owned());
    }
}

fn register_name(register: Register) -> String {
    let along = |name: &str, axis: u8| format!("{name}.{}", ['x', 'y', 'z'][usize::from(axis)]);
    match register {
        Register::Thread(axis) => along("tid", axis),
        Register::Block(axis) => along("ctaid", axis),
        Register::BlockSize(axis) => along("ntid", axis),
        Register::GridSize(axis) => along("nctaid", axis),
        Register::Lane => "laneid".to_owned(),
        Register::DynamicSharedBytes => "dynamic_smem_size".to_owned(),
    }
}
