//! LLVM text to machine code.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::{Mutex, Once, PoisonError};

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, RelocMode, Target, TargetMachine, TargetTriple};
use llvm_sys::error::LLVMErrorRef;
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::prelude::{LLVMBool, LLVMDiagnosticInfoRef, LLVMMemoryBufferRef, LLVMModuleRef};
use llvm_sys::target_machine::{LLVMCodeGenFileType, LLVMTargetMachineRef};
use llvm_sys::transforms::pass_builder::LLVMPassBuilderOptionsRef;
use llvm_sys::{LLVMDiagnosticSeverity, core, target};

use crate::error::{checked, take_message};
use crate::fork::NoFork;
use crate::{Error, HostTarget};

/// The passes that run before code generation. Inlining and vectorising are done before LLVM sees the module.
const PASSES: &str = "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),\
    simplifycfg<sink-common-insts>)";

const GPU_TRIPLE: &str = "nvptx64-nvidia-cuda";

/// Higher levels make the same loops. The one below has no real register allocator, and its loops are much slower.
const LEVEL: OptimizationLevel = OptimizationLevel::Less;

// Declared here because a fatal error unwinds out of these, which llvm-sys's declarations do not allow.
unsafe extern "C-unwind" {
    fn LLVMInstallFatalErrorHandler(handler: unsafe extern "C-unwind" fn(*const c_char));
    fn LLVMRunPasses(
        module: LLVMModuleRef,
        passes: *const c_char,
        machine: LLVMTargetMachineRef,
        options: LLVMPassBuilderOptionsRef,
    ) -> LLVMErrorRef;
    fn LLVMTargetMachineEmitToMemoryBuffer(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        file_type: LLVMCodeGenFileType,
        message: *mut *mut c_char,
        buffer: *mut LLVMMemoryBufferRef,
    ) -> LLVMBool;
}

/// The machines that no thread is using. One is slow to set up, and not safe to share.
static IDLE_MACHINES: Mutex<Vec<IdleMachine>> = Mutex::new(Vec::new());

struct IdleMachine(HostTarget, TargetMachine);

// SAFETY: a machine belongs to no thread, and whoever takes one from the list is its only user.
unsafe impl Send for IdleMachine {}

fn with_idle_machines<T>(_: &NoFork, work: impl FnOnce(&mut Vec<IdleMachine>) -> T) -> T {
    work(&mut IDLE_MACHINES.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Compiles a module, which names no target of its own, to a relocatable object.
pub fn compile_object(llvm_text: &str, target: &HostTarget) -> Result<Vec<u8>, Error> {
    compile(llvm_text, target, LLVMCodeGenFileType::LLVMObjectFile)
}

/// Parses and verifies a module that is not our own.
pub fn verify(llvm_text: &str, target: &HostTarget) -> Result<(), Error> {
    with_module(llvm_text, target, |_, _| Ok(()))
}

/// The assembly text of what [`compile_object`] makes.
pub fn assembly(llvm_text: &str, target: &HostTarget) -> Result<String, Error> {
    let text = compile(llvm_text, target, LLVMCodeGenFileType::LLVMAssemblyFile)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// PTX for GPUs of this compute capability or later, such as 75.
pub fn ptx(llvm_text: &str, capability: u32) -> Result<String, Error> {
    // LLVM picks the oldest version of PTX that knows the processor, and newer drivers compile for newer GPUs.
    let known = [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90];
    let processor = known.into_iter().rfind(|&known| known <= capability).filter(|&known| known >= 70);
    let too_old = || {
        Error::Target(format!(
            "the compute capability is {}.{}, but must be 7.0 or later",
            capability / 10,
            capability % 10
        ))
    };
    let triple = GPU_TRIPLE.to_owned();
    let cpu = format!("sm_{}", processor.ok_or_else(too_old)?);
    let features = if capability < 80 { "+ptx63" } else { "" }.to_owned();
    assembly(llvm_text, &HostTarget { triple, cpu, features, vector_bits: 0, fma: true, masked_memory: false })
}

fn compile(llvm_text: &str, target: &HostTarget, file_type: LLVMCodeGenFileType) -> Result<Vec<u8>, Error> {
    with_module(llvm_text, target, |module, machine| {
        optimise(module, machine).and_then(|()| emit(module, machine, file_type))
    })
}

fn with_module<T>(
    llvm_text: &str,
    target: &HostTarget,
    work: impl FnOnce(&Module, &TargetMachine) -> Result<T, Error>,
) -> Result<T, Error> {
    let no_fork = NoFork::enter();
    initialise(&no_fork);
    if target.triple == GPU_TRIPLE {
        register_gpu(&no_fork);
    }
    let idle = with_idle_machines(&no_fork, |idle| Some(idle.remove(idle.iter().rposition(|it| it.0 == *target)?)));
    let machine = idle.map_or_else(|| create_machine(target), |idle| Ok(idle.1))?;
    // A fatal error leaves these in no fit state to be used or even destroyed, so it leaks them.
    let machine = ManuallyDrop::new(machine);
    let context = ManuallyDrop::new(Context::create());
    let diagnostics = RefCell::new(Vec::<String>::new());
    // SAFETY: `diagnostics` outlives every use of the context.
    unsafe {
        let diagnostics = ptr::from_ref(&diagnostics).cast_mut().cast();
        core::LLVMContextSetDiagnosticHandler(context.raw(), Some(record_diagnostic), diagnostics);
    }
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        let module = ManuallyDrop::new(parse(&context, llvm_text, &machine)?);
        let code = work(&module, &machine);
        drop(ManuallyDrop::into_inner(module));
        code
    }));
    let code = match outcome.map_err(|payload| payload.downcast::<FatalError>()) {
        Ok(code) => code,
        Err(Ok(fatal)) => return Err(Error::CodeGeneration(fatal.0)),
        Err(Err(payload)) => panic::resume_unwind(payload),
    };
    drop(ManuallyDrop::into_inner(context));
    with_idle_machines(&no_fork, |idle| idle.push(IdleMachine(target.clone(), ManuallyDrop::into_inner(machine))));
    let errors = diagnostics.into_inner();
    if errors.is_empty() { code } else { Err(Error::CodeGeneration(errors.join("\n"))) }
}

/// Prepares LLVM for the host, the first time.
pub(crate) fn initialise(_: &NoFork) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        crate::backend::register_host();
        // SAFETY: this copy of LLVM is ours alone, so its handler is too.
        unsafe { LLVMInstallFatalErrorHandler(unwind_from_fatal_error) };
    });
}

fn register_gpu(_: &NoFork) {
    static ONCE: Once = Once::new();
    // SAFETY: these only add to LLVM's registry, whose readers find either the old head of its list or the new.
    ONCE.call_once(|| unsafe {
        target::LLVMInitializeNVPTXTargetInfo();
        target::LLVMInitializeNVPTXTarget();
        target::LLVMInitializeNVPTXTargetMC();
        target::LLVMInitializeNVPTXAsmPrinter();
    });
}

fn create_machine(target: &HostTarget) -> Result<TargetMachine, Error> {
    let unsupported = || Error::Target(format!("LLVM has no code generator for {}", target.triple));
    let triple = TargetTriple::create(&target.triple);
    let backend = Target::from_triple(&triple).map_err(|_| unsupported())?;
    let mut features = target.features.clone();
    if target.vector_bits == 512 {
        features.push_str(",-prefer-256-bit");
    }
    // Position-independent code reaches other symbols through a table, however far away they are.
    backend
        .create_target_machine(&triple, &target.cpu, &features, LEVEL, RelocMode::PIC, CodeModel::Small)
        .ok_or_else(unsupported)
}

fn parse<'a>(context: &'a Context, llvm_text: &str, machine: &TargetMachine) -> Result<Module<'a>, Error> {
    // The parser needs the layout to choose alignments. It shares the first line, so that line numbers stay true.
    let layout = machine.get_target_data().get_data_layout();
    let text = format!("target datalayout = {:?} {llvm_text}\0", layout.as_str());
    // The parser stops at a nul, which must lie just past the buffer's end.
    let buffer = MemoryBuffer::create_from_memory_range(&text.as_bytes()[..text.len() - 1], "oxjit");
    let mut module = ptr::null_mut();
    let mut message = ptr::null_mut();
    // SAFETY: LLVM sets the message if it fails, and otherwise the module, and leaves the buffer with us. Inkwell's
    // wrapper would leak the buffer.
    let module = unsafe {
        if LLVMParseIRInContext2(context.raw(), buffer.as_mut_ptr(), &mut module, &mut message) != 0 {
            return Err(Error::InvalidModule(take_message(message, core::LLVMDisposeMessage)));
        }
        Module::new(module)
    };
    // SAFETY: the context is live. Only the parser needs names, and passes would spend time on making more.
    unsafe { core::LLVMContextSetDiscardValueNames(context.raw(), 1) };
    module.set_triple(&machine.get_triple());
    module.verify().map_err(|message| Error::InvalidModule(message.to_string_lossy().trim_end().to_owned()))?;
    Ok(module)
}

fn optimise(module: &Module, machine: &TargetMachine) -> Result<(), Error> {
    let passes = CString::new(PASSES).expect("the list has no nul");
    let options = PassBuilderOptions::create();
    // SAFETY: all four outlive the call, and the error is ours to consume.
    unsafe { checked(LLVMRunPasses(module.as_mut_ptr(), passes.as_ptr(), machine.as_mut_ptr(), options.as_mut_ptr())) }
        .map_err(Error::CodeGeneration)
}

fn emit(module: &Module, machine: &TargetMachine, file_type: LLVMCodeGenFileType) -> Result<Vec<u8>, Error> {
    let machine = machine.as_mut_ptr();
    let module = module.as_mut_ptr();
    let mut message = ptr::null_mut();
    let mut buffer = ptr::null_mut();
    // SAFETY: LLVM sets the message if it fails, and otherwise the buffer. Each is then ours to dispose of.
    unsafe {
        if LLVMTargetMachineEmitToMemoryBuffer(machine, module, file_type, &mut message, &mut buffer) != 0 {
            return Err(Error::CodeGeneration(take_message(message, core::LLVMDisposeMessage)));
        }
        let start = core::LLVMGetBufferStart(buffer).cast::<u8>();
        let code = std::slice::from_raw_parts(start, core::LLVMGetBufferSize(buffer)).to_vec();
        core::LLVMDisposeMemoryBuffer(buffer);
        Ok(code)
    }
}

/// Without a handler, LLVM prints an error and ends the process.
extern "C" fn record_diagnostic(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: `with_module` set this handler with its list of errors, and the description is ours to dispose of.
    unsafe {
        if core::LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            let description = take_message(core::LLVMGetDiagInfoDescription(diagnostic), core::LLVMDisposeMessage);
            (*errors.cast::<RefCell<Vec<String>>>()).borrow_mut().push(description);
        }
    }
}

struct FatalError(String);

/// LLVM ends the process if this returns, for example when it cannot select an instruction.
unsafe extern "C-unwind" fn unwind_from_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    let reason = unsafe { CStr::from_ptr(reason) };
    panic::resume_unwind(Box::new(FatalError(reason.to_string_lossy().into_owned())));
}
