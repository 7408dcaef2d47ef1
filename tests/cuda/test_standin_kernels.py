"""Threads that work together on the stand-in driver, and the faults that it reports."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from standin_client import Client, DriverError, assemble, kernel

STORE = "mad.lo.s64 %rd9, %rd0, 4, %rd1; st.global.b32 [%rd9], %r5;"
SHARED = ".shared .align 4 .b8 tile[256]; .shared .align 4 .b8 other[256]; .extern .shared .align 16 .b8 dynamic[];"
ODD = "and.b32 %r4, %i, 1; setp.ne.b32 %p1, %r4, 0;"
I = np.arange(48)  # noqa: E741
WARP = np.where(I < 32, 0xFFFFFFFF, 0xFFFF)

RESULTS = {
    "shfl.sync.down.b32 %r5, %i, 1, 0x101F, -1;": np.where(I % 16 < 15, I + 1, I),
    "shfl.sync.up.b32 %r5, %i, 2, 0, -1;": np.where(I % 32 >= 2, I - 2, I),
    "shfl.sync.bfly.b32 %r5, %i, 5, 31, -1;": I ^ 5,
    "shfl.sync.idx.b32 %r5, %i, 3, 0x181F, -1;": I // 8 * 8 + 3,
    "shfl.sync.up.b32 %r6|%p2, %i, 2, 0, -1; selp.b32 %r5, 1, 0, %p2;": I % 32 >= 2,
    f"{ODD} vote.sync.ballot.b32 %r5, !%p1, -1;": WARP & 0x55555555,
    "setp.lt.u32 %p1, %i, 40; vote.sync.all.pred %p2, %p1, -1; selp.b32 %r5, 1, 0, %p2;": I < 32,
    "shr.u32 %r4, %i, 2; match.any.sync.b32 %r5, %r4, -1;": 15 << I % 32 // 4 * 4,
    "min.u32 %r4, %i, 32; match.all.sync.b32 %r5, %r4, -1;": WARP * (I >= 32),
    f"{ODD} mov.b32 %r5, 0; @%p1 activemask.b32 %r5; bar.warp.sync -1;": (WARP & 0xAAAAAAAA) * (I % 2),
    f"{ODD} bar.red.popc.u32 %r5, 0, %p1;": I * 0 + 24,
    f"{ODD} @%p1 exit; bar.red.popc.u32 %r5, 0, !%p1;": 24 * (1 - I % 2),
    f"{ODD} @%p1 bra A; barrier.sync 0; bra B; A: barrier.sync 0; B: mov.u32 %r5, %lanemask_lt;": (1 << I % 32) - 1,
    "mov.b32 %r4, dynamic; mad.lo.s32 %r6, %i, 4, %r4; st.shared.b32 [%r6], %i; bar.sync 0;"
    "mad.lo.s32 %r6, %i, -4, %r4; ld.shared.b32 %r5, [%r6+188];": 47 - I,
    "mov.u32 %r5, %dynamic_smem_size;": I * 0 + 192,
    "mov.u32 %r5, %lanemask_gt;": -2 << I % 32 & 0xFFFFFFFF,
    "cvta.shared.u64 %rd5, tile; isspacep.shared %p1, %rd5; selp.b32 %r5, %i, 0, %p1;": I,
    "prmt.b32 %r5, 0x80332211, %i, 0x40B1;": I << 24 | 0x11FF22,
    "bfi.b32 %r5, %i, -1, 8, 4;": 0xFFFFF0FF | I % 16 << 8,
    "add.cc.u32 %r4, %i, -10; addc.u32 %r5, 0, 0;": I >= 10,
    "sub.cc.u32 %r4, %i, 10; subc.u32 %r5, 5, 0;": 5 - (I < 10),
    "mov.b64 %rd5, {7, %i}; shr.u64 %rd5, %rd5, 4; mov.b64 {%r5, _}, %rd5;": I % 16 << 28,
}


@pytest.mark.parametrize("body", RESULTS)
def test_results(body):
    text = kernel(body + STORE, SHARED)
    assemble(text)
    assert np.array_equal(Client().run(text, 1, 48, np.zeros(48, np.uint32), shared=192), RESULTS[body])


INCREMENT = "ld.volatile.global.b32 %r5, [%rd1]; add.s32 %r5, %r5, 1; st.volatile.global.b32 [%rd1], %r5;"
LOCKED = f"""L: atom.acquire.gpu.cas.b32 %r4, [%rd1+4], 0, 1; setp.ne.b32 %p1, %r4, 0; @%p1 bra L;
{INCREMENT} membar.gl; atom.exch.b32 %r4, [%rd1+4], 0;"""
TOTALS = {
    LOCKED: 512,
    "red.global.add.u32 [%rd1], %i;": 511 * 256,
    "atom.inc.u32 %r4, [%rd1], 99;": 12,
    "atom.dec.u32 %r4, [%rd1], 99;": 88,
    "neg.s32 %r4, %i; atom.min.s32 %r4, [%rd1], %r4;": -511,
    "atom.or.b32 %r4, [%rd1], %i;": 511,
    "atom.add.f32 %r4, [%rd1], 0f3F800000;": np.float32(512).view(np.int32),
}


@pytest.mark.parametrize("body", TOTALS)
def test_atomics(body):
    assemble(kernel(body))
    assert Client().run(kernel(body), 4, 128, np.zeros(2, np.int32))[0] == TOTALS[body]


def test_the_seed_shuffles_the_schedule():
    text = kernel(f"atom.add.u32 %r5, [%rd2], 1; {STORE}")
    orders = [Client(seed=seed).run(text, 8, 32, *np.zeros((2, 256), np.uint32)).tolist() for seed in (1, 1, 2)]
    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[2]) == list(range(256))
    assert Client().run(kernel(INCREMENT), 8, 1024, np.zeros(1, np.int32))[0] < 8192


def test_blocks_of_a_cooperative_launch_wait_for_each_other():
    spin = "red.add.u32 [%rd2], 1; L: ld.acquire.gpu.b32 %r5, [%rd2]; setp.lt.u32 %p1, %r5, 128; @%p1 bra L;"
    text, arrays = kernel(spin + STORE), np.zeros((2, 128), np.uint32)
    assert (Client().run(text, 4, 32, *arrays, call="LaunchCooperativeKernel") == 128).all()
    with pytest.raises(DriverError, match="^702: the block does not end"):
        Client(step_limit=100_000).run(text, 4, 32, *arrays)


FAULTS = {
    "ld.global.b32 %r5, [%rd1+256];": "700: out-of-range global access: 4 bytes at offset 256 of 256",
    "st.b8 [%rd1+-1], %r1;": "700: out-of-range global access: 1 bytes at offset -1",
    "ld.global.b32 %r5, [%rd1+2];": "716: misaligned",
    "ld.global.v4.b32 {%r5, %r6, %r7, %r8}, [%rd1+8];": "716: misaligned access: 16 bytes",
    "st.shared.b64 [tile], %rd1;": "716: misaligned",
    "ld.b32 %r5, [%rd3];": "700: access through a null pointer",
    "st.shared.b32 [tile+256], %i; st.shared.b32 [other], %i;": "700: out-of-range shared",
    "st.shared.b32 [dynamic], %i;": "700: out-of-range shared",
    "st.shared.b32 [%rd1], %i;": "700: out-of-range shared",
    "st.shared.b16 [tile], 1; ld.shared.b32 %r5, [tile];": "719: read of uninitialised shared",
    ".local .b32 x[2]; st.local.b32 [x], 1; ld.local.b32 %r5, [x+4];": "719: read of uninitialised local",
    f"{ODD} @%p1 bra A; bar.sync 0; ret; A: bar.sync 0;": "719: divergent barrier",
    f"{ODD} @%p1 bra A; bar.sync 0; ret; A: bar.warp.sync -1;": "719: divergent barrier",
    "bar.warp.sync 1;": "719: a lane is not in its own member mask",
    "setp.eq.b32 %p1, %i, 5; @%p1 trap;": r"719: trap; in kernel k, block \[0, 0, 0\], thread \[5, 0, 0\] at line 10",
    "sad.u32 %r5, %i, %i, %i;": "218: line 10 .* unknown instruction `sad`",
    "add.rz.f32 %r5, %i, %i;": "218: .* unknown modifier `.rz`",
    "add.s32 %r5, %rd1, %i;": "218: .* `%rd1` has 64 bits, not 32",
    "mov.b32 %r10, 0;": "218: .* not a declared register",
    ".shared .b8 big[49153]; st.shared.b8 [big], 1;": "218: .* too much shared data",
}


@pytest.mark.parametrize("body", FAULTS)
def test_faults(body):
    with pytest.raises(DriverError, match=f"^{FAULTS[body]}"):
        Client().run(kernel(body, SHARED), 1, 32, np.zeros(64, np.uint32))


def test_every_prefix_of_a_module_loads_or_is_refused():
    client, text = Client(), (Path(__file__).parent / "standin_calls.ptx").read_bytes()
    out = ctypes.byref(ctypes.c_uint64())
    assert {client.library.cuModuleLoadData(out, text[:end]) for end in range(len(text))} == {0, 200, 218}


def test_what_llvm_emits_for_calls_tables_and_printing(capfd):
    text = (Path(__file__).parent / "standin_calls.ptx").read_text()
    assemble(text)
    assert Client().run(text, 1, 6, np.zeros(6)).tolist() == [0.5, 2.5, 3.5, 2.5, 4.5, 7.5]
    assert capfd.readouterr().out == "   5 5 7.50 100%\n"
