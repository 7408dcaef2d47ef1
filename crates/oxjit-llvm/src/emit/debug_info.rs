//! Python's files, lines and inlined calls, as the metadata from which LLVM makes DWARF.

use oxjit_ir::{Func, Location, SourceMap, Span};
use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

/// The numbers below this are the emitter's own.
const UNIT: usize = 10;
const SIGNATURE: usize = UNIT + 1;

type Function = (Arc<str>, Arc<str>);

pub struct DebugInfo {
    sources: SourceMap,
    nodes: Vec<String>,
    /// The function that is being written: its node, and the Python function that it is part of.
    current: (usize, Function),
    locations: HashMap<Span, usize>,
    inlined: HashMap<Function, usize>,
}

fn quoted(text: &str) -> String {
    let escape =
        |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).to_string() } else { format!("\\{byte:02X}") };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

fn file(path: &str) -> String {
    format!("!DIFile(filename: {}, directory: \"\")", quoted(path))
}

impl DebugInfo {
    pub fn new(sources: SourceMap) -> DebugInfo {
        let unit = format!(
            "distinct !DICompileUnit(language: DW_LANG_C, file: {}, isOptimized: true, emissionKind: FullDebug)",
            file("<oxjit>")
        );
        let nodes = vec![unit, "!DISubroutineType(types: !{null})".to_owned()];
        DebugInfo { sources, nodes, current: Default::default(), locations: HashMap::new(), inlined: HashMap::new() }
    }

    fn add(&mut self, node: String) -> usize {
        self.nodes.push(node);
        UNIT + self.nodes.len() - 1
    }

    fn subprogram(&mut self, (path, name): &Function, line: u32) -> usize {
        let (file, name) = (file(path), quoted(name));
        self.add(format!(
            "distinct !DISubprogram(name: {name}, file: {file}, line: {line}, type: !{SIGNATURE}, unit: !{UNIT}, \
             spFlags: DISPFlagDefinition | DISPFlagOptimized)"
        ))
    }

    /// Starts a function, and gives its node.
    pub fn enter(&mut self, func: &Func) -> usize {
        let mut first = None;
        func.walk(func.body, &mut |_, op| first = first.take().or_else(|| self.sources.trace(op.span).pop()));
        let (function, line) = match first {
            Some(Location { file, function, line, .. }) => ((file, function), line),
            None => (("<oxjit>".into(), func.name.as_str().into()), 0),
        };
        self.current = (self.subprogram(&function, line), function);
        self.locations.clear();
        self.current.0
    }

    pub fn location(&mut self, span: Span) -> usize {
        if let Some(&known) = self.locations.get(&span) {
            return known;
        }
        let node = match self.sources.get(span).cloned() {
            None => format!("!DILocation(line: 0, scope: !{})", self.current.0),
            Some((Location { file, function, line, .. }, caller)) => {
                let function = (file, function);
                if caller == Span::default() && function == self.current.1 {
                    format!("!DILocation(line: {line}, scope: !{})", self.current.0)
                } else {
                    let scope =
                        self.inlined.get(&function).copied().unwrap_or_else(|| self.subprogram(&function, line));
                    self.inlined.insert(function, scope);
                    format!(
                        "distinct !DILocation(line: {line}, scope: !{scope}, inlinedAt: !{})",
                        self.location(caller)
                    )
                }
            }
        };
        let number = self.add(node);
        self.locations.insert(span, number);
        number
    }

    pub fn finish(mut self) -> String {
        let version = self.add("!{i32 2, !\"Debug Info Version\", i32 3}".to_owned());
        let mut text = format!("!llvm.dbg.cu = !{{!{UNIT}}}\n!llvm.module.flags = !{{!{version}}}\n");
        for (number, node) in (UNIT..).zip(&self.nodes) {
            let _ = writeln!(text, "!{number} = {node}");
        }
        text
    }
}
