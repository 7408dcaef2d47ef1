#!/usr/bin/env bash
# Builds oxjit for AArch64 on an x86-64 Debian machine, and runs Python with it under qemu-user.
#
# usage: tools/aarch64.sh -m pytest tests/optimiser/test_fusion.py
#
# It needs `apt install qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross`, and either rustup's target
# aarch64-unknown-linux-gnu or, in RUST_SRC_PATH, the `library` folder of this Rust's source.
set -euo pipefail
cd "$(dirname "$0")/.."

triple=aarch64-unknown-linux-gnu
home=${XDG_CACHE_HOME:-$HOME/.cache}/oxjit-build/aarch64
root=$home/root
emulate=(qemu-aarch64 -L "$root")

fetch() {
    mkdir -p "$home"/{lists,debs}/partial "$home/llvm/bin"
    touch "$home/status"
    local apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::State::Lists="$home/lists"
        -oDir::State::Status="$home/status" -oDir::Cache::Archives="$home/debs")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3.11 llvm-22-dev
    # Its linker scripts name absolute paths. The cross compiler has its own.
    rm "$home"/debs/libc6-dev_*
    for package in "$home"/debs/*.deb; do
        dpkg -x "$package" "$root"
    done
    python3 -m pip install --quiet --target "$home/site" --only-binary=:all: --python-version 3.11 \
        --platform manylinux_2_28_aarch64 numpy pytest
    printf '#!/usr/bin/env bash\nexec %s "$@"\n' "${emulate[*]@Q} ${root@Q}/usr/lib/llvm-22/bin/llvm-config" \
        >"$home/llvm/bin/llvm-config"
    chmod +x "$home/llvm/bin/llvm-config"
    touch "$home/complete"
}

build() {
    local standard=()
    if [[ ! -d $(rustc --print sysroot)/lib/rustlib/$triple ]]; then
        export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=${RUST_SRC_PATH:?"run rustup target add $triple"}
        standard=(-Zbuild-std)
    fi
    LLVM_SYS_221_PREFIX=$home/llvm CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS="-L$root/usr/lib/aarch64-linux-gnu -L$root/lib/aarch64-linux-gnu" \
        CARGO_PROFILE_DEV_DEBUG=false \
        cargo build --quiet "${standard[@]}" --target $triple --target-dir "$home/target" -p oxjit-python
    rm -rf "$home/site/oxjit"
    cp -r python/oxjit "$home/site"
    cp "$home/target/$triple"/debug/lib*.so "$home/site/oxjit/_native.abi3.so"
}

[[ -e $home/complete ]] || fetch
build
PYTHONHOME=$root/usr PYTHONPATH=$home/site exec "${emulate[@]}" "$root/usr/bin/python3.11" "$@"
