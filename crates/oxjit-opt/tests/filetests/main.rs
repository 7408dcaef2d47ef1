//! Runs each `filetests/PASS/*.ir` through its pass. `docs/internals/ir.md` describes the directives.

mod run;

use filecheck::{CheckerBuilder, NO_VARIABLES};
use oxjit_ir::{Module, Remark, verify};
use oxjit_opt::{PASS_NAMES, Target, check_unwritten, run_pass};
use std::error::Error;
use std::path::{Path, PathBuf};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The same on every machine, so that the checks hold on all.
const TARGET: Target = Target { vector_bits: 256, fma: true, masked_memory: true };
/// What `OXJIT_DEBUG=1` runs before the pipeline.
const UNWRITTEN: &str = "unwritten";

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("filetests")
}

/// What follows each `; name`.
fn directives<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.trim().strip_prefix("; ")?.strip_prefix(name)).map(str::trim)
}

fn apply(module: &mut Module, pass: &str) -> Outcome<Vec<Remark>> {
    let mut remarks = Vec::new();
    if pass == UNWRITTEN {
        check_unwritten(module);
    } else {
        remarks = run_pass(module, pass, TARGET).map_err(|error| format!("{}, in\n{module}", error.message))?.remarks;
    }
    verify(module).map_err(|fault| format!("after `{pass}`, {fault}, in\n{module}"))?;
    Ok(remarks)
}

fn test_file(pass: &str, text: &str) -> Outcome {
    let written: Module = text.parse()?;
    verify(&written)?;
    let mut input = written.clone();
    for earlier in directives(text, "prepare:").flat_map(str::split_whitespace) {
        apply(&mut input, earlier)?;
    }
    let mut output = input.clone();
    let remarks = apply(&mut output, pass)?;
    let mut printed = output.to_string();
    let is_unchanged = printed == Module { stage: output.stage, ..input }.to_string();
    printed.extend(remarks.iter().map(|remark| format!("remark.{} {:?}\n", remark.kind.name(), remark.text)));

    let checker = CheckerBuilder::new().text(&format!("regex: V=%\\d+\n{text}"))?.finish();
    let (matches, explanation) = checker.explain(&printed, NO_VARIABLES)?;
    let fault = match (directives(text, "unchanged").next().is_some(), is_unchanged) {
        (true, false) => "the pass changed it".to_owned(),
        (false, true) => "the pass changed nothing".to_owned(),
        (false, false) if directives(text, "check:").next().is_none() => "it has no `check:`".to_owned(),
        _ if !matches => explanation,
        _ => directives(text, "run:")
            .find_map(|line| Some(format!("run: {line}: {}", run::compare(&written, &output, pass, line).err()?)))
            .unwrap_or_default(),
    };
    if fault.is_empty() { Ok(()) } else { Err(format!("{fault}\nThe output is\n{printed}").into()) }
}

#[test]
fn each_file_passes() {
    let mut failed = Vec::new();
    for folder in entries(&root()) {
        let pass = folder.file_name().unwrap().to_str().unwrap();
        for file in entries(&folder) {
            let text = std::fs::read_to_string(&file).unwrap();
            let outcome = std::panic::catch_unwind(|| test_file(pass, &text).map_err(|error| error.to_string()));
            if let Err(fault) = outcome.unwrap_or_else(|_| Err("it panicked".to_owned())) {
                println!("FAILED {}: {fault}\n", file.display());
                failed.push(file.strip_prefix(root()).unwrap().to_owned());
            }
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn each_pass_has_files() {
    let passes = PASS_NAMES.iter().chain([&UNWRITTEN]);
    let untested: Vec<_> = passes.filter(|pass| entries(&root().join(pass)).is_empty()).collect();
    assert!(untested.is_empty(), "these passes have no file test: {untested:?}");
}

#[test]
fn a_file_can_fail() {
    let body = "func @f(%x: i64) -> i64 {\n%s = for (%i < 2, %s = %x) {\n%t = mul %s, %s\nyield %t\n}\nreturn %s\n}";
    let fault = |pass, directives| test_file(pass, &format!("{directives}\n{body}")).unwrap_err().to_string();
    assert!(fault("unroll", "; unchanged").starts_with("the pass changed it"));
    assert!(fault("merge", "; check: mul").starts_with("the pass changed nothing"));
    assert!(fault("unroll", "").starts_with("it has no `check:`"));
    assert!(fault("unroll", "; check: for").contains("Missed"));
    assert!(fault("unroll", "; check: mul\n; run: 3 -> raises").contains("it does not raise"));
    let [before, after] = [body, &body.replace("mul", "add")].map(|text| text.parse().unwrap());
    assert!(run::compare(&before, &after, "unroll", "3").unwrap_err().to_string().contains("after the pass"));
}
