//! Runs the other tests in a child process, where the GPU is the stand-in driver.

use crate::{Outcome, device};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const IN_CHILD: &str = "OXJIT_TEST_IN_STANDIN";

fn library() -> Outcome<PathBuf> {
    if let Some(path) = env::var_os("CUDA_STANDIN_LIBRARY") {
        return Ok(fs::canonicalize(path)?);
    }
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../release/liboxjit_cuda_standin.so");
    if !built.exists() {
        assert!(
            Command::new(env!("CARGO")).args(["build", "--release", "-p", "oxjit-cuda-standin"]).status()?.success()
        );
    }
    Ok(fs::canonicalize(built)?)
}

#[test]
fn every_test_passes_on_the_standin_driver() -> Outcome {
    if env::var_os(IN_CHILD).is_some() {
        assert!(device().is_gpu());
        return Ok(());
    }
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("libcuda-{}", std::process::id()));
    fs::create_dir_all(&directory)?;
    for name in ["libcuda.so", "libcuda.so.1"] {
        std::os::unix::fs::symlink(library()?, directory.join(name))?;
    }
    let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let search = env::join_paths([directory.clone()].into_iter().chain(env::split_paths(&inherited)))?;
    let mut child = Command::new(env::current_exe()?);
    let output = child.env("LD_LIBRARY_PATH", search).env("OXJIT_DEVICE", "cuda").env(IN_CHILD, "1").output()?;
    fs::remove_dir_all(directory)?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    Ok(())
}
