use super::parse;
use oxjit_ir::{End, EntityRef, Module, OpId, RegionId, verify};

fn fault(stage: &str, lines: &str) -> String {
    let typed = match stage {
        "array" => ", %a: f64[2d c]",
        "vector" => ", %v: f64x4",
        _ => "",
    };
    let text = format!("stage {stage}\nfunc @f(%i: i64, %x: f64, %p: ptr{typed}) {{\n{lines}\nreturn\n}}");
    verify(&parse(&text)).expect_err(lines)
}

#[test]
fn every_operation_has_types() {
    let array = [
        "%r = sqrt %i",
        "%r = clz %x",
        "%r = add %x, %x",
        "%r = fadd %x",
        "%r = add %i, 1:i32",
        "%r = add.contract %i, %i",
        "%r = add %p, %p",
        "%r = fadd %a, %a",
        "%r = eq %x, %x",
        "%r = flt %i, %i",
        "%r: i32 = sext %i",
        "%r: i64 = narrow 1:i32",
        "%r: f64 = fresize %x",
        "%r: f64 = stof %x",
        "%r: f32 = bits %i",
        "%r = select %i, %x, %x",
        "%r = select true, %a, %a",
        "%r = fma %i, %i, %i",
        "%r = unlikely %i",
        "%r = pow %x",
        "%r = index %x, %i",
        "check true, 1:i32",
        "%r: f64[2d c] = alloc %i",
        "%r: f64[1d c] = assemble %p, %p, %i, %i",
        "%r: i64 = data %a",
        "%r: i64 = field.6 %a",
        "%r: f64[1d] = view.0.1 %a, %i, 0, 1, 0, 1",
        "%r: i64[1d] = view._.0 %a, %i, 0, 1, 0, 1",
        "%r: f64[1d] = restride %a, 0, %i",
        "%r = load %a, %i",
        "%r: f32 = load %a, %i, %i",
        "store %a, %i, %i, %i",
        "%r: f64[2d c] = map (%j < %i) {\nyield %x\n}",
        "fill %a (%j < %i) {\nyield %x\n}",
        "%r = offset %i, %i",
        "%r: f64 = read %p, 0, true",
        "write %p, %x, %x",
        "%r: i64 = stack.8",
        "%r: i64 = symbol \"s\"",
        "call @f %i",
        "%r: i64 = extern \"oxjit_has_memory\" %x",
        "%r: i64 = extern \"oxjit_has_memory\" %i, %i",
        "%r: f64 = extern \"oxjit_has_memory\" %i",
        "%r: i64 = extern \"oxjit_text_compare\" %p, %p",
        "extern \"oxjit_copy_array\" %a, %a, %i",
        "extern.python \"entry\" %p, %p",
        "extern.foreign %x",
        "keep %p",
        "%r = atomic.add %p, 0, %x",
        "%r = atomic.cas %p, 0, %i",
        "%r = register.thread.3",
        "%r = collective.shuffle %i, %i",
        "print \"%f\" 1:f32",
        "if %i {\nreturn\n}",
        "for (%j < %x) {\nyield\n}",
        "%r: i64 = for (%j < %i, %s = %x) {\nyield %s\n}",
        "for.grid (%j < %i) {\nyield\n}",
    ];
    let vector = [
        "%r: f32x4 = splat %x",
        "%r: i32x4 = iota",
        "%r = reduce.add %v",
        "%r = reduce.fmul %v, %x",
        "%r = exp %v",
        "%r = select true:boolx8, %v, %v",
        "%r: f64x4 = read %p, 0:i64x8",
        "write %p, 0, %v, true",
        "%r = allocate.0 %i",
        "launch @f %i",
        "poll %x",
        "for.fast (%j < %i) {\nyield\n}",
        "%r = for.tasks (%j < %i, %s = %x) {\nyield %s\n}",
    ];
    for (stage, cases) in [("array", &array[..]), ("vector", &vector)] {
        for lines in cases {
            assert!(fault(stage, lines).contains("cannot take"), "{lines}: {}", fault(stage, lines));
        }
    }
    let message = "in f: `add` cannot take (i64, f64) and give (i64), at `%3: i64 = add %0, %1`";
    assert_eq!(fault("address", "%r = add %i, %x"), message);
}

#[test]
fn each_stage_holds_only_its_own() {
    let cases = [
        ("array", "%r = fadd 1:f64x4, 1:f64x4"),
        ("array", "%o, %d = allocate.0 %i"),
        ("array", "for.tasks (%j < %i) {\nyield\n}"),
        ("address", "%r: f64[1d c] = alloc %i"),
        ("address", "%r: f64x4 = read %p, 0"),
        ("address", "loop (%a = 0:f64[1d]) {\nyield %a\n}"),
        ("address", "poll 1"),
        ("vector", "for (%j < %i, %k < %i) {\nyield\n}"),
    ];
    for (stage, lines) in cases {
        assert!(fault(stage, lines).contains(&format!("the {stage} stage has no")), "{lines}");
    }
}

#[test]
fn jumps_bring_what_their_region_takes() {
    let cases = [
        ("if true {\nyield\n}", "a jump is not to a loop, scope or function"),
        ("if true {\nreturn %i\n}", "a jump brings (i64)"),
        ("%r: f64 = scope {\nyield\n}", "a jump brings ()"),
        ("loop (%s = %x) {\nyield %i\n}", "a jump brings (i64)"),
        ("%r: f64*2[1d c] = map (%j < %i) {\nyield %x\n}", "a jump brings (f64)"),
        ("scope", "regions are wrongly nested"),
    ];
    for (lines, message) in cases {
        assert!(fault("array", lines).contains(message), "{lines}: {}", fault("array", lines));
    }
}

/// The parser would refuse these, so only a pass can make them.
#[test]
fn values_are_defined_once_and_before_their_uses() {
    let text = "func @f(%i: i64) -> i64 {\nscope {\n%j = add %i, 1\n%k = add %j, 1\nyield\n}\nreturn %i\n}";
    let inner = RegionId::new(1);
    let fault = |damage: &dyn Fn(&mut oxjit_ir::Func)| {
        let mut module = parse(text);
        damage(&mut module.funcs[Module::ENTRY]);
        verify(&module).unwrap_err()
    };
    assert!(fault(&|func| func.regions[inner].ops.reverse()).contains("is used where it is not defined"));
    assert!(fault(&|func| func.regions[inner].ops.push(OpId::new(1))).contains("is also defined elsewhere"));
    assert!(fault(&|func| func.regions[inner].end = End::Open).contains("has no end"));
    let escaped =
        fault(&|func| func.regions[func.body].end = End::Jump(func.body, func.ops[OpId::new(1)].results.clone()));
    assert!(escaped.contains("is used where it is not defined"));
}
