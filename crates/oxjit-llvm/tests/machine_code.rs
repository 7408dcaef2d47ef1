//! From LLVM text to a function that runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use oxjit_llvm::{Error, HostTarget, Linked, assembly, compile_object, compile_objects, link};

const SUM: &str = "
define i64 @entry(i64 %n) nounwind {
start:
  br label %loop
loop:
  %i = phi i64 [0, %start], [%next, %loop]
  %sum = phi i64 [0, %start], [%added, %loop]
  %added = add i64 %sum, %i
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i64 %added
}";

const CALLS_OUT: &str = "
declare i64 @outside(i64)
define i64 @entry(i64 %x) {
  %y = call i64 @outside(i64 %x)
  %z = add i64 %y, 1
  ret i64 %z
}";

fn object(text: &str) -> Result<Vec<u8>, Error> {
    compile_object(text, HostTarget::get().unwrap())
}

fn load(text: &str) -> Linked {
    link(&[&object(text).unwrap()], "entry", &|_| None).unwrap()
}

fn call(code: &Linked, argument: i64) -> i64 {
    // SAFETY: every entry that these tests call takes and returns one `i64`.
    unsafe { std::mem::transmute::<usize, extern "C" fn(i64) -> i64>(code.entry())(argument) }
}

fn adds(constant: i64) -> String {
    format!("define i64 @entry(i64 %x) {{ %y = add i64 %x, {constant}  ret i64 %y }}")
}

#[test]
fn a_loop_runs_on_each_target() {
    for name in ["native", "baseline", "native"] {
        let object = compile_object(SUM, &HostTarget::named(name).unwrap()).unwrap();
        assert_eq!(call(&link(&[&object], "entry", &|_| None).unwrap(), 101), 5050);
    }
}

#[test]
fn the_same_text_gives_the_same_object() {
    assert_eq!(object(SUM), thread::spawn(|| object(SUM)).join().unwrap());
}

#[test]
fn constants_tables_and_variables_are_relocated() {
    let code = load(
        "@table = private constant [3 x double] [double 1.5, double 2.5, double 4.0]
         @calls = internal global i64 0
         define i64 @entry(i64 %i) {
           %at = getelementptr double, ptr @table, i64 %i
           %x = load double, ptr %at
           %y = fmul double %x, 1.0e3
           %z = fptosi double %y to i64
           %calls = atomicrmw add ptr @calls, i64 1 monotonic
           %result = add i64 %z, %calls
           ret i64 %result
         }",
    );
    assert_eq!([0, 1, 2].map(|index| call(&code, index)), [1500, 2501, 4002]);
}

#[test]
fn the_resolver_supplies_symbols_before_the_process_does() {
    extern "C" fn double(x: i64) -> i64 {
        x * 2
    }
    for name in ["outside", "getpid"] {
        let object = object(&CALLS_OUT.replace("outside", name)).unwrap();
        let code = link(&[&object], "entry", &|asked| (asked == name).then_some(double as *const () as usize)).unwrap();
        assert_eq!(call(&code, 20), 41);
    }
}

#[test]
fn a_symbol_may_be_at_any_distance() {
    let text = "declare void @far() define i64 @entry(i64 %x) { ret i64 ptrtoint (ptr @far to i64) }";
    for address in [0x1000, 0x7654_3210_0000_0000] {
        let code = link(&[&object(text).unwrap()], "entry", &|_| Some(address)).unwrap();
        assert_eq!(call(&code, 0), address as i64);
    }
}

#[test]
fn the_process_supplies_what_the_code_generator_calls() {
    let code = load(
        "define i64 @entry(i64 %n) {
           %bytes = alloca i8, i64 %n
           call void @llvm.memset.p0.i64(ptr %bytes, i8 7, i64 %n, i1 true)
           %x = sitofp i64 %n to double
           %remainder = frem double %x, 30.0
           %wide = fptosi double %remainder to i128
           %divisor = sext i64 %n to i128
           %scaled = shl i128 %wide, 70
           %quotient = sdiv i128 %scaled, %divisor
           %high = lshr i128 %quotient, 60
           %result = trunc i128 %high to i64
           ret i64 %result
         }",
    );
    assert_eq!(call(&code, 100), 10 * 1024 / 100);
}

#[test]
fn objects_may_share_names_and_outlive_each_other() {
    let mut codes: Vec<_> = (0..6).map(|constant| (constant, load(&adds(constant)))).collect();
    codes.retain(|(constant, _)| constant % 2 == 1);
    codes.extend((6..12).map(|constant| (constant, load(&adds(constant)))));
    for (constant, code) in codes {
        assert_eq!(thread::spawn(move || call(&code, 100)).join().unwrap(), 100 + constant);
    }
}

#[test]
fn dropped_code_is_unmapped() {
    let mapped_bytes = || {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let executable = maps.lines().filter(|line| line.contains(" r-xp ")).map(|line| {
            let mut bounds = line.split([' ', '-']).map(|hex| usize::from_str_radix(hex, 16).unwrap());
            let start = bounds.next().unwrap();
            bounds.next().unwrap() - start
        });
        executable.sum::<usize>()
    };
    let object = object(SUM).unwrap();
    let codes: Vec<_> = (0..500).map(|_| link(&[&object], "entry", &|_| None).unwrap()).collect();
    let loaded = mapped_bytes();
    drop(codes);
    assert!(mapped_bytes() + 400 * 4096 < loaded);
}

#[test]
fn bad_text_is_an_error_that_names_its_cause() {
    let message = |text| object(text).unwrap_err().to_string();
    assert!(message("define i64 @f() {\n  ret i64 %missing\n}").contains(":2:11: error: use of undefined value"));
    let cycle = "define i64 @f() { %a = add i64 %b, 1  %b = add i64 %a, 1  ret i64 %a }";
    assert!(message(cycle).contains("does not dominate"));
}

#[test]
fn what_llvm_cannot_generate_is_an_error_and_leaves_it_working() {
    let unselectable = "define i32 @f() { %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()  ret i32 %x }";
    let diagnosed = r#"declare void @g() "dontcall-error"="never"  define void @f() { call void @g()  ret void }"#;
    for _ in 0..3 {
        assert!(matches!(object(unselectable), Err(Error::CodeGeneration(cause)) if cause.contains("Cannot select")));
        assert!(matches!(object(diagnosed), Err(Error::CodeGeneration(cause)) if cause.contains("never")));
        assert_eq!(call(&load(SUM), 4), 6);
    }
}

#[test]
fn what_cannot_be_linked_is_an_error_that_names_its_cause() {
    let message = |object: &[u8], entry| link(&[object], entry, &|_| None).unwrap_err().to_string();
    let sum = object(SUM).unwrap();
    assert!(message(&object(CALLS_OUT).unwrap(), "entry").contains(r#"undefined symbol "outside""#));
    assert!(message(&sum, "elsewhere").contains("elsewhere"));
    for length in [0, 10, sum.len() - 1] {
        assert!(message(&sum[..length], "entry").contains("not a valid object file"));
    }
    assert_eq!(call(&link(&[&sum], "entry", &|_| None).unwrap(), 4), 6);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn vectors_use_the_widest_registers() {
    let text = "define void @f(ptr %p) {
        %x = load <16 x float>, ptr %p  %y = fmul <16 x float> %x, %x  store <16 x float> %y, ptr %p  ret void
    }";
    for (cpu, vector_bits, register, multiplies) in
        [("icelake-server", 512, "zmm", 1), ("x86-64-v3", 256, "ymm", 2), ("x86-64", 128, "xmm", 4)]
    {
        let target = HostTarget { cpu: cpu.to_owned(), vector_bits, ..HostTarget::named("baseline").unwrap() };
        let assembly = assembly(text, &target).unwrap();
        let found = assembly.lines().filter(|line| line.contains("mulps") && line.contains(register)).count();
        assert_eq!(found, multiplies, "{assembly}");
    }
}

#[test]
fn threads_compile_and_link_at_once() {
    thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                (thread * 10..thread * 10 + 10).for_each(|n| assert_eq!(call(&load(&adds(n)), 1), n + 1))
            });
        }
    });
}

#[test]
fn a_child_forked_during_a_compile_can_run_compile_and_link() {
    let child_succeeds = || {
        let inherited = load(SUM);
        let mut status = -1;
        // SAFETY: the child uses only this crate and `malloc`, and leaves by `_exit`.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                let works = call(&inherited, 4) == 6 && call(&load(&adds(2)), 1) == 3;
                drop(inherited);
                libc::_exit(if works { 0 } else { 1 });
            }
            libc::waitpid(child, &mut status, 0);
        }
        status == 0 && call(&inherited, 4) == 6
    };
    let stop = AtomicBool::new(false);
    let succeeded = thread::scope(|scope| {
        scope.spawn(|| {
            let object = object(SUM).unwrap();
            while !stop.load(Ordering::Relaxed) {
                load(SUM);
                (0..20).for_each(|_| drop(link(&[&object], "entry", &|_| None).unwrap()));
            }
        });
        let succeeded = (0..20).all(|_| child_succeeds());
        stop.store(true, Ordering::Relaxed);
        succeeded
    });
    assert!(succeeded);
}

#[test]
fn units_call_each_other() {
    let inner = "
declare i64 @base()
define i64 @outside(i64 %x) {
  %base = call i64 @base()
  %y = mul i64 %x, %base
  ret i64 %y
}";
    let outer = format!("{CALLS_OUT}\ndefine i64 @base() {{ ret i64 7 }}");
    let objects = compile_objects(&[inner, &outer], HostTarget::get().unwrap()).unwrap();
    assert_eq!(call(&link(&[&objects[0], &objects[1]], "entry", &|_| None).unwrap(), 6), 43);
}

#[test]
fn a_fault_in_any_unit_is_an_error() {
    for units in [[SUM, "nonsense"], ["nonsense", SUM]] {
        assert!(matches!(compile_objects(&units, HostTarget::get().unwrap()), Err(Error::InvalidModule(_))));
    }
}
