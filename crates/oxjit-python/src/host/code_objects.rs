//! Reads CPython's code objects.

use crate::kept::{Kept, intern};
use crate::marshal::objects::{Objects, names, text};
use oxjit_front::{CodeObject, Constant, Dialect, Position};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::rc::Rc;

pub fn dialect(py: Python<'_>) -> PyResult<&'static Dialect> {
    static DIALECT: Kept<Dialect> = Kept::new();
    DIALECT.get_or_try_make(py, || {
        let opnames = py.import("opcode")?.getattr("opname")?.extract()?;
        Ok(Dialect { minor_version: py.version_info().minor, opnames })
    })
}

pub fn is_generator(function: &Bound<'_, PyAny>) -> PyResult<bool> {
    const GENERATOR: u32 = 0x20;
    let py = function.py();
    Ok(function.getattr(intern!(py, "__code__"))?.getattr(intern!(py, "co_flags"))?.extract::<u32>()? & GENERATOR != 0)
}

pub fn read(objects: &mut Objects, code: &Bound<'_, PyAny>) -> PyResult<Rc<CodeObject>> {
    let py = code.py();
    let bytes = |name| PyResult::Ok(code.getattr(name)?.cast::<PyBytes>()?.as_bytes().to_vec());
    let mut constants = Vec::new();
    for constant in code.getattr(intern!(py, "co_consts"))?.try_iter()? {
        let constant = constant?;
        let nested = constant.get_type_ptr() == code.get_type_ptr();
        constants.push(if nested { Constant::Code(read(objects, &constant)?) } else { objects.constant(&constant)? });
    }
    let positions = code.call_method0(intern!(py, "co_positions"))?.try_iter()?.map(|position| {
        let (line, end_line, column, end_column) = position?.extract()?;
        Ok([line, end_line, column, end_column])
    });
    Ok(Rc::new(CodeObject {
        handle: objects.handle(code),
        name: text(&code.getattr(intern!(py, "co_name"))?)?,
        file: text(&code.getattr(intern!(py, "co_filename"))?)?,
        first_line: code.getattr(intern!(py, "co_firstlineno"))?.extract()?,
        bytes: bytes(intern!(py, "co_code"))?,
        positions: positions.collect::<PyResult<Vec<Position>>>()?,
        constants,
        names: names(&code.getattr(intern!(py, "co_names"))?)?,
        varnames: names(&code.getattr(intern!(py, "co_varnames"))?)?,
        cellvars: names(&code.getattr(intern!(py, "co_cellvars"))?)?,
        freevars: names(&code.getattr(intern!(py, "co_freevars"))?)?,
        argcount: code.getattr(intern!(py, "co_argcount"))?.extract()?,
        kwonlyargcount: code.getattr(intern!(py, "co_kwonlyargcount"))?.extract()?,
        flags: code.getattr(intern!(py, "co_flags"))?.extract()?,
        exception_table: bytes(intern!(py, "co_exceptiontable"))?,
    }))
}
