//! Each kind of fault, in a module that differs from a sound one in a single place.

use oxjit_interpreter::{FaultKind, Interpreter, Options, Stop};
use oxjit_ir::Module;

/// Whether the module holds its own references.
#[derive(Clone, Copy, PartialEq)]
enum References {
    Kept,
    Counted,
}
use References::{Counted, Kept};

fn run(text: &str, references: References, args: &[u64]) -> Result<u64, Box<Stop>> {
    let module: Module = text.parse().unwrap_or_else(|error| panic!("{error}"));
    oxjit_ir::verify(&module).unwrap();
    let options = Options { counts_references: references == Counted, max_steps: 10_000, ..Options::new(&module) };
    let interpreter = Interpreter::new(module, options, &oxjit_runtime::symbol_address);
    let mut results = [0; 8];
    // SAFETY: each test passes what its module takes.
    unsafe { interpreter.run(args, &mut results) }.map(|()| results[0])
}

/// The words of an array of int64 that steps through these elements.
fn array(elements: &mut [i64], step: usize) -> [u64; 4] {
    [0, elements.as_mut_ptr() as u64, elements.len().div_ceil(step) as u64, 8 * step as u64]
}

#[track_caller]
fn assert_fault(outcome: Result<u64, Box<Stop>>, kind: FaultKind, part: &str) {
    match outcome.map_err(|stop| *stop) {
        Err(Stop::Fault(fault)) => assert!(fault.kind == kind && fault.to_string().contains(part), "{fault}"),
        other => panic!("{other:?} is not a fault"),
    }
}

/// The module gives `expected`, and faults once `sound` is replaced by `broken`.
#[track_caller]
fn assert_breaks(
    text: &str,
    references: References,
    expected: u64,
    [sound, broken]: [&str; 2],
    kind: FaultKind,
    part: &str,
) {
    assert_eq!(run(text, references, &[]).unwrap(), expected);
    assert_eq!(text.matches(sound).count(), 1);
    assert_fault(run(&text.replace(sound, broken), references, &[]), kind, part);
}

#[test]
fn an_index_must_be_within_its_own_axis() {
    let text = "stage array
        func @f() -> i64 {
          %a: i64[2d c] = alloc.zeroed 3, 4
          %x: i64 = load %a, 1, 3
          return %x
        }";
    assert_breaks(text, Kept, 0, ["1, 3", "1, 4"], FaultKind::OutOfRange, "load");
}

#[test]
fn an_address_must_stay_in_its_argument() {
    let text = "stage array
        func @f(%a: i64[1d], %offset: i64) -> i64 {
          %data: ptr = data %a
          %x: i64 = read %data, %offset
          return %x
        }";
    let mut elements = [1, 2, 3, 4, 5];
    let words = array(&mut elements[1..4], 2);
    let at = |offset: i64| run(text, Kept, &[&words[..], &[offset as u64]].concat());
    assert_eq!(at(16).unwrap(), 4);
    assert_fault(at(17), FaultKind::OutOfRange, "offset 17 of an argument of 24 bytes");
    assert_fault(at(-8), FaultKind::OutOfRange, "offset -8");
}

#[test]
fn only_the_lanes_of_a_mask_are_accessed() {
    let text = "stage vector
        func @f() -> i64 {
          %scratch: ptr = stack.24
          %lanes: i64x4 = iota
          %mask: boolx4 = slt %lanes, 3:i64x4
          write %scratch, 0, %lanes, %mask
          %offsets: i64x4 = mul %lanes, 8:i64x4
          %gathered: i64x4 = read %scratch, %offsets, %mask
          %sum: i64 = reduce.add %gathered
          return %sum
        }";
    assert_breaks(text, Kept, 3, ["3:i64x4", "4:i64x4"], FaultKind::OutOfRange, "a stack area of 24 bytes");
}

#[test]
fn a_buffer_dies_when_its_slot_is_used_again() {
    let text = "stage vector
        func @f() -> i64 {
          %first: object, %data: ptr = allocate.0.zeroed 8
          %second: object, %other: ptr = allocate.1 8
          %x: i64 = read %data, 0
          return %x
        }";
    assert_breaks(text, Counted, 0, ["allocate.1", "allocate.0"], FaultKind::UseAfterFree, "read");
    assert_eq!(run(&text.replace("allocate.1", "allocate.0"), Kept, &[]).unwrap(), 0);
}

#[test]
fn a_stack_area_dies_with_its_frame() {
    let text = "stage address
        func @f() -> i64 {
          %own: ptr = stack.8
          %given: ptr = call @g %own
          %x: i64 = read %given, 0
          return %x
        }
        func @g(%callers: ptr) -> ptr {
          %own: ptr = stack.8
          write %own, 0, 5
          write %callers, 0, 7
          return %callers
        }";
    assert_breaks(text, Kept, 7, ["return %callers", "return %own"], FaultKind::UseAfterFree, "its function returned");
}

#[test]
fn a_stack_area_is_new_in_each_iteration() {
    let text = "stage address
        func @f() -> i64 {
          %outer: ptr = stack.8
          write %outer, 0, 1
          %last: ptr = for (%i < 2, %previous = %outer) {
            %inner: ptr = stack.8
            %x: i64 = read %previous, 0
            write %inner, 0, %x
            yield %outer
          }
          return 0
        }";
    assert_breaks(text, Kept, 0, ["yield %outer", "yield %inner"], FaultKind::UseAfterFree, "ran again");
}

#[test]
fn a_stack_area_must_not_leave_in_a_list() {
    let text = r#"stage address
        func @f() -> object {
          %scratch: ptr = stack.8
          %list: object = extern "oxjit_list_new" 2, 1
          %done: i64 = extern "oxjit_list_resize" %list, 1
          %fields: ptr = bits %list
          %items: ptr = read %fields, 80
          write %items, 8, %scratch
          return %list
        }"#;
    assert_fault(run(text, Kept, &[]), FaultKind::UseAfterFree, "outlasts the call");
    assert_eq!(run(&text.replace("return %list", "return 0:object"), Kept, &[]).unwrap(), 0);
}

#[test]
fn a_list_that_grows_moves_its_items() {
    let text = r#"stage address
        func @f() -> i64 {
          %list: object = extern "oxjit_list_new" 1, 0
          %done: i64 = extern "oxjit_list_resize" %list, 1
          %fields: ptr = bits %list
          %items: ptr = read %fields, 80
          %again: i64 = extern "oxjit_list_resize" %list, 2
          write %items, 0, 1
          return 0
        }"#;
    assert_breaks(text, Kept, 0, ["%list, 2", "%list, 200"], FaultKind::UseAfterFree, "a list's storage");
}

const HELD_BY_A_LIST: &str = r#"stage vector
    func @f() -> i64 {
      %list: object = extern "oxjit_list_new" 1, 1
      %done: i64 = extern "oxjit_list_resize" %list, 1
      %fields: ptr = bits %list
      %items: ptr = read %fields, 80
      %buffer: object, %data: ptr = allocate.0.zeroed 8
      extern "oxjit_replace" %items, %buffer
      %slot: ptr = slot.0
      extern "oxjit_release_slots" %slot, 1
      %x: i64 = read %data, 0
      extern "oxjit_release" %list
      return %x
    }"#;

#[test]
fn an_item_dies_with_its_list() {
    let late = ["return %x", "%y: i64 = read %data, 0\nreturn %y"];
    assert_breaks(HELD_BY_A_LIST, Counted, 0, late, FaultKind::UseAfterFree, "a buffer of 8 bytes");
}

#[test]
fn every_reference_is_released_once() {
    let release = "extern \"oxjit_release\" %list\n";
    let breaks = |broken: &str, kind, part| assert_breaks(HELD_BY_A_LIST, Counted, 0, [release, broken], kind, part);
    breaks("", FaultKind::Leak, "a list");
    breaks(&release.repeat(2), FaultKind::DoubleRelease, "a list");
    breaks(&format!("extern \"oxjit_release\" %buffer\n{release}"), FaultKind::DoubleRelease, "a buffer");
}

#[test]
fn unwritten_memory_may_be_copied_and_discarded_but_not_relied_on() {
    let text = "stage array
        func @f() -> i64 {
          %empty: i64[1d c] = alloc 2
          %zeros: i64[1d c] = alloc.zeroed 2
          %junk: i64 = load %empty, 0
          %more: i64 = add %junk, 1
          store %empty, 1, %more
          %copy: i64 = load %empty, 1
          %test: bool = slt %copy, 0
          %never: bool = and %test, false
          if %never {
            return 1
          }
          %chosen: i64 = select %never, %copy, 1
          %x: i64 = load %zeros, %chosen
          return %x
        }";
    let breaks = |change, part| assert_breaks(text, Kept, 0, change, FaultKind::Unwritten, part);
    breaks(["if %never", "if %test"], "a branch");
    breaks(["select %never", "select %test"], "an index");
    breaks(["store %empty", "store %zeros"], "replaces a written one");
    breaks(["return %x", "return %copy"], "a result");
}

#[test]
fn what_a_routine_writes_counts_as_written() {
    let text = r#"stage array
        func @f() -> i64 {
          %target: i64[1d c] = alloc 2
          %source: i64[1d c] = alloc.zeroed 2
          extern "oxjit_copy_array" %target, %source, 1, 8
          %x: i64 = load %target, 1
          return %x
        }"#;
    assert_breaks(text, Kept, 0, ["alloc.zeroed", "alloc"], FaultKind::Unwritten, "a result");
}

#[test]
fn independent_iterations_conflict_through_arguments_that_overlap() {
    let text = "stage array
        func @f(%to: i64[1d], %from: i64[1d]) {
          for.independent (%i < 3) {
            %x: i64 = load %from, %i
            store %to, %i, %x
            yield
          }
          return
        }";
    let mut elements = [0; 8];
    let mut copy = |text: &str, to: usize, from: usize| {
        run(text, Kept, &[array(&mut elements[to..], 2), array(&mut elements[from..], 2)].concat())
    };
    assert!(copy(text, 0, 0).is_ok() && copy(text, 0, 1).is_ok());
    assert_fault(copy(text, 2, 0), FaultKind::Conflict, "reads what an earlier one wrote");
    assert_fault(copy(text, 0, 2), FaultKind::Conflict, "writes what an earlier one read");
    assert!(copy(&text.replace("independent", "requested"), 2, 0).is_ok());
}

#[test]
fn a_read_in_an_earlier_outer_iteration_is_not_forgotten() {
    let text = "stage array
        func @f() -> i64 {
          %shared: i64[1d c] = alloc.zeroed 2
          for.threads ^outer (%i < 2) {
            for.independent (%j < 2) {
              %x: i64 = load %shared, 0
              yield
            }
            %is_last: bool = eq %i, 1
            if %is_last {
              store %shared, 1, 5
              jump ^outer
            }
            yield
          }
          return 0
        }";
    assert_breaks(text, Kept, 0, ["%shared, 1", "%shared, 0"], FaultKind::Conflict, "store");
}

#[test]
fn tasks_may_not_share_scratch() {
    let text = "stage vector
        func @f() -> i64 {
          %shared: ptr = stack.8
          launch @task 2, %shared
          return 0
        }
        func @task(%number: i64, %shared: ptr) {
          %own: ptr = stack.8
          write %own, 0, %number
          return
        }";
    assert_breaks(text, Counted, 0, ["write %own", "write %shared"], FaultKind::Conflict, "an earlier one wrote");
}

#[test]
fn a_routine_conflicts_as_it_is_declared_to() {
    let text = r#"stage array
        func @f() -> i64 {
          %shared: i64[1d c] = alloc.zeroed 2
          for.threads (%i < 2) {
            %own: i64[1d c] = alloc.zeroed 2
            extern "oxjit_copy_array" %own, %shared, 1, 8
            yield
          }
          return 0
        }"#;
    assert_breaks(text, Kept, 0, ["%own, %shared", "%shared, %own"], FaultKind::Conflict, "oxjit_copy_array");
}

#[test]
fn a_fill_reads_memory_as_it_was() {
    let text = "stage array
        func @f(%a: i64[1d]) {
          fill %a (%i < 3) {
            %mirror: i64 = sub 2, %i
            %x: i64 = load %a, %mirror
            yield %x
          }
          return
        }";
    let mut elements = [1, 2, 3];
    run(text, Kept, &array(&mut elements, 1)).unwrap();
    assert_eq!(elements, [3, 2, 1]);
}

#[test]
fn a_division_by_zero_has_no_meaning() {
    let text = "stage array
        func @f() -> i64 {
          %x: i64 = sdiv 7, 2
          return %x
        }";
    assert_breaks(text, Kept, 3, ["7, 2", "7, 0"], FaultKind::Undefined, "sdiv");
}

#[test]
fn an_endless_loop_is_given_up() {
    let text = "stage array
        func @f() {
          loop () {
            yield
          }
          unreachable
        }";
    assert!(matches!(*run(text, Kept, &[]).unwrap_err(), Stop::Unsupported(_)));
}
