//! The processor that code is compiled for.

use std::sync::OnceLock;

use inkwell::targets::TargetMachine;

use crate::Error;
use crate::fork::NoFork;

const VARIABLE: &str = "OXJIT_CPU";

/// The features of x86-64-v3, less those that the others imply.
const AVX2_FEATURES: &[&str] = &["avx2", "bmi", "bmi2", "cx16", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sahf"];
/// The first AVX-512 processors lacked the byte, word and narrow forms, without which wide vectors are slow.
const AVX512_FEATURES: &[&str] = &["avx512f", "avx512bw", "avx512dq", "avx512vl"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostTarget {
    pub triple: String,
    pub cpu: String,
    /// In LLVM's form: `+avx2,-avx512f`.
    pub features: String,
    /// The width of the widest vector registers.
    pub vector_bits: u32,
    /// Whether a multiply and add can be one instruction with one rounding.
    pub fma: bool,
    /// Whether vector loads and stores can take a mask.
    pub masked_memory: bool,
}

impl HostTarget {
    /// The target that `OXJIT_CPU` names when this is first called: `native` (the default), `avx2` or `baseline`.
    pub fn get() -> Result<&'static HostTarget, Error> {
        static TARGET: OnceLock<Result<HostTarget, Error>> = OnceLock::new();
        let target = TARGET.get().unwrap_or_else(|| {
            let _no_fork = NoFork::enter();
            TARGET.get_or_init(|| {
                let [own, numbas] = [VARIABLE, "NUMBA_CPU_NAME"].map(|name| std::env::var_os(name).unwrap_or_default());
                let host = Self::host();
                let named = if own.is_empty() {
                    host.level_of(&numbas.to_string_lossy()).into()
                } else {
                    own.to_string_lossy()
                };
                host.limited_to(&named)
            })
        });
        target.as_ref().map_err(Clone::clone)
    }

    /// The target that a value of `OXJIT_CPU` names on this machine.
    pub fn named(name: &str) -> Result<HostTarget, Error> {
        let _no_fork = NoFork::enter();
        Self::host().limited_to(name)
    }

    /// Those that exported code chooses among when it is loaded, from the baseline up.
    pub fn levels() -> Vec<HostTarget> {
        let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
        let wide = "+avx,+avx2,+fma,+avx512f,+avx512bw,+avx512dq,+avx512vl";
        let levels: &[_] = match std::env::consts::ARCH {
            "x86_64" => &[("x86-64", ""), ("x86-64-v3", "+avx,+avx2,+fma"), ("x86-64-v4", wide)],
            _ => &[("generic", "")],
        };
        levels.iter().map(|(cpu, features)| Self::new(&triple, cpu, features)).collect()
    }

    fn host() -> Self {
        let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
        let features = TargetMachine::get_host_cpu_features().to_string();
        let mut features: Vec<_> = features.split(',').collect();
        // The target is part of the cache's key, so its text must not depend on the order of a hash table.
        features.sort_unstable();
        Self::new(&triple, &TargetMachine::get_host_cpu_name().to_string(), &features.join(","))
    }

    fn new(triple: &str, cpu: &str, features: &str) -> Self {
        let triple = triple.to_owned();
        let cpu = cpu.to_owned();
        let features = features.to_owned();
        let mut target = Self { triple, cpu, features, vector_bits: 128, fma: true, masked_memory: false };
        if target.is_x86() {
            target.fma = target.has("fma");
            target.masked_memory = target.has("avx");
            if AVX512_FEATURES.iter().all(|feature| target.has(feature)) {
                target.vector_bits = 512;
            } else if target.has("avx") {
                target.vector_bits = 256;
            }
        }
        target
    }

    /// The level whose code runs on both this processor and the one that LLVM knows by a name.
    fn level_of(&self, cpu: &str) -> &'static str {
        const WITH_AVX2: &str = "x86-64-v3 x86-64-v4 core-avx2 haswell broadwell skylake cascadelake icelake alderlake \
                                 sapphirerapids znver";
        let has_avx2 = AVX2_FEATURES.iter().all(|feature| self.has(feature));
        match cpu {
            _ if ["", "native", &self.cpu].contains(&cpu) => "native",
            _ if has_avx2 && WITH_AVX2.split(' ').any(|family| cpu.starts_with(family)) => "avx2",
            _ => "baseline",
        }
    }

    fn limited_to(self, name: &str) -> Result<Self, Error> {
        match name {
            "" | "native" => Ok(self),
            "baseline" => Ok(Self::new(&self.triple, if self.is_x86() { "x86-64" } else { "generic" }, "")),
            "avx2" => match AVX2_FEATURES.iter().find(|feature| !self.has(feature)) {
                None => Ok(Self::new(&self.triple, "x86-64-v3", "+avx,+avx2,+fma")),
                Some(missing) => Err(Error::Target(format!(
                    "{VARIABLE} is \"avx2\", but this processor ({}) lacks {missing}: use \"native\" or \"baseline\"",
                    self.cpu
                ))),
            },
            _ => {
                Err(Error::Target(format!("{VARIABLE} is {name:?}, but must be \"native\", \"avx2\" or \"baseline\"")))
            }
        }
    }

    fn is_x86(&self) -> bool {
        self.triple.starts_with("x86_64")
    }

    fn has(&self, feature: &str) -> bool {
        self.features.split(',').any(|listed| listed.strip_prefix('+') == Some(feature))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASWELL: &str = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf";

    fn x86(features: &str) -> HostTarget {
        HostTarget::new("x86_64-unknown-linux-gnu", "some-cpu", features)
    }

    fn abilities(target: HostTarget) -> (u32, bool, bool) {
        (target.vector_bits, target.fma, target.masked_memory)
    }

    #[test]
    fn abilities_follow_features() {
        assert_eq!(abilities(x86("+sse2,-avx,-fma,+fma4")), (128, false, false));
        assert_eq!(abilities(x86("+avx,-avx2")), (256, false, true));
        assert_eq!(abilities(x86(&format!("{HASWELL},+avx512f,-avx512bw"))), (256, true, true));
        assert_eq!(abilities(HostTarget::new("aarch64-unknown-linux-gnu", "generic", "+neon")), (128, true, false));
    }

    #[test]
    fn a_name_limits_the_host() {
        let host = x86(&format!("{HASWELL},+avx512f,+avx512bw,+avx512dq,+avx512vl"));
        let limited = ["", "native", "avx2", "baseline"].map(|name| abilities(host.clone().limited_to(name).unwrap()));
        assert_eq!(limited, [(512, true, true), (512, true, true), (256, true, true), (128, false, false)]);
    }

    #[test]
    fn numbas_name_for_a_processor_gives_a_level_that_runs_there() {
        let levels = ["", "some-cpu", "generic", "znver3", "nehalem"].map(|cpu| x86(HASWELL).level_of(cpu));
        assert_eq!(levels, ["native", "native", "baseline", "avx2", "baseline"]);
        assert_eq!(x86("+avx").level_of("haswell"), "baseline");
    }

    #[test]
    fn a_name_that_is_unknown_or_beyond_the_host_is_an_error() {
        let message = |name| x86("+avx,-avx2").limited_to(name).unwrap_err().to_string();
        assert_eq!(message("avx9"), r#"OXJIT_CPU is "avx9", but must be "native", "avx2" or "baseline""#);
        assert!(message("avx2").contains("this processor (some-cpu) lacks avx2"));
    }
}
