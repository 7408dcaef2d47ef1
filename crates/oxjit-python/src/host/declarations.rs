//! Finds the declarations in the library's source, for `lib/_index.py`. Python would take several milliseconds.

use memchr::memmem;
use pyo3::prelude::*;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A topic's name, the targets of its `implements` calls, and those of its `stands_for` keywords.
type Topic = (String, String, String);

#[pyfunction]
pub fn library_declarations(folder: PathBuf) -> io::Result<Vec<Topic>> {
    let mut topics = Vec::new();
    read_package(&folder, "", &mut topics)?;
    Ok(topics)
}

fn read_package(folder: &Path, package: &str, topics: &mut Vec<Topic>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // A private module holds helpers, and declares nothing.
        if name.starts_with(['_', '.']) {
            continue;
        }
        if let Some(module) = name.strip_suffix(".py") {
            let source = fs::read_to_string(entry.path())?;
            topics.push((format!("{package}{module}"), functions(&source), classes(&source)));
        } else if entry.path().is_dir() {
            read_package(&entry.path(), &format!("{package}{name}."), topics)?;
        }
    }
    Ok(())
}

fn after_name(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
}

/// The targets of each decorator or top-level call.
fn functions(source: &str) -> String {
    let starts = memmem::find_iter(source.as_bytes(), "implements").filter(|&at| source[..at].ends_with(['\n', '@']));
    let calls = starts.filter_map(|at| after_name(&source[at..]).strip_prefix('('));
    calls.filter_map(targets).collect::<Vec<_>>().join(" ")
}

/// They end with the call, or at a keyword that is not given a string.
fn targets(arguments: &str) -> Option<&str> {
    let is_end = |&(at, mark): &(usize, &str)| match (mark, &arguments[at + 1..]) {
        (")", rest) => rest.starts_with(['(', '\n']),
        (_, rest) => after_name(rest).strip_prefix('=').is_some_and(|value| !value.starts_with('"')),
    };
    arguments.match_indices([')', ' ']).find(is_end).map(|(end, _)| &arguments[..end])
}

fn classes(source: &str) -> String {
    const KEYWORD: &str = "stands_for=";
    let values = memmem::find_iter(source.as_bytes(), KEYWORD).map(|at| &source[at + KEYWORD.len()..]);
    values.filter_map(|rest| rest.split(':').next()).collect::<Vec<_>>().join(" ")
}
