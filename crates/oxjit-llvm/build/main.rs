//! Finds LLVM, fetching it if need be, and links it statically. `docs/reference/building.md` describes the search.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const MAJOR: &str = "22";
const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";
const COMPONENTS: &[&str] = &["native", "nvptx", "passes", "irreader", "orcjit"];
const FETCH_SCRIPT: &str = "build/fetch_llvm.py";

fn main() -> ExitCode {
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");
    println!("cargo::rerun-if-changed={FETCH_SCRIPT}");
    match find() {
        Ok(llvm) => {
            llvm.link();
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

fn find() -> Result<Llvm, String> {
    if let Some(prefix) = path_variable(PREFIX_VARIABLE) {
        return Llvm::under(&prefix).map_err(|cause| {
            format!("{PREFIX_VARIABLE} is {}, which is not a usable LLVM {MAJOR}: {cause}", prefix.display())
        });
    }
    Llvm::ask(Path::new(&format!("llvm-config-{MAJOR}"))).or_else(|installed| {
        fetch().map_err(|fetched| {
            format!(
                "oxjit needs LLVM {MAJOR}'s static libraries, and could neither find nor fetch them.\n\n\
                 Do one of these, and build again:\n\
                 - install them (Debian and Ubuntu: `apt install llvm-{MAJOR}-dev`);\n\
                 - set {PREFIX_VARIABLE} to the folder that holds their bin/llvm-config;\n\
                 - make `python3 -m pip` and conda-forge reachable, so that they can be fetched.\n\n\
                 Finding failed: {installed}\n\
                 Fetching failed: {fetched}"
            )
        })
    })
}

fn fetch() -> Result<Llvm, String> {
    let cache = path_variable("XDG_CACHE_HOME").or_else(|| Some(path_variable("HOME")?.join(".cache")));
    let cache = cache.ok_or("neither XDG_CACHE_HOME nor HOME names a cache folder")?;
    let prefix = cache.join("oxjit-build").join(format!("llvm-{MAJOR}-{}", env::consts::ARCH));
    if !prefix.join("complete").exists() {
        let python = path_variable("PYO3_PYTHON").unwrap_or_else(|| "python3".into());
        output(Command::new(python).arg(FETCH_SCRIPT).arg(&prefix))?;
    }
    Llvm::under(&prefix)
}

struct Llvm {
    folder: PathBuf,
    libraries: String,
    system_libraries: String,
}

impl Llvm {
    fn under(prefix: &Path) -> Result<Self, String> {
        Self::ask(&prefix.join("bin").join("llvm-config"))
    }

    fn ask(llvm_config: &Path) -> Result<Self, String> {
        let ask = |arguments: &[&str]| output(Command::new(llvm_config).arg("--link-static").args(arguments));
        let version = ask(&["--version"])?;
        if version.split('.').next() != Some(MAJOR) {
            return Err(format!("{} is version {version}", llvm_config.display()));
        }
        Ok(Self {
            folder: ask(&["--libdir"])?.into(),
            libraries: ask(&[&["--libs"], COMPONENTS].concat())?,
            system_libraries: ask(&["--system-libs"])?,
        })
    }

    fn link(&self) {
        // The script runs again if this LLVM is upgraded or removed.
        println!("cargo::rerun-if-changed={}", self.folder.join("libLLVMCore.a").display());
        // Files are named in full, and no folder is searched: a conda folder also has a C++ library and others
        // that would be missing at run time. They are not `static`, which would copy them into this crate's rlib.
        let archives = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
        println!("cargo::rustc-link-search=native={}", archives.display());
        let link = |file: &str| println!("cargo::rustc-link-lib=dylib:+verbatim={file}");
        let link_archive = |name: &str| {
            let file = format!("lib{name}.a");
            // A link from an earlier run may or may not be there.
            let _ = std::fs::remove_file(archives.join(&file));
            std::os::unix::fs::symlink(self.folder.join(&file), archives.join(&file)).expect("OUT_DIR is writable");
            link(&file);
        };
        self.libraries.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")).for_each(link_archive);
        // Our components use no other optional library that LLVM may list, such as libxml2 or Z3.
        for name in ["z", "zstd"] {
            if !self.system_libraries.split_whitespace().any(|flag| library_name(flag) == Some(name)) {
                continue;
            }
            // The system's own archives are seldom position-independent.
            if self.folder.join(format!("lib{name}.a")).exists() && !self.folder.starts_with("/usr/lib") {
                link_archive(name);
            } else {
                link(&format!("lib{name}.so.1"));
            }
        }
        link("libstdc++.so.6");
    }
}

/// The `z` of `-lz` or of `/usr/lib/libz.so`.
fn library_name(flag: &str) -> Option<&str> {
    flag.strip_prefix("-l").or_else(|| flag.rsplit('/').next()?.strip_prefix("lib")?.split('.').next())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn output(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
