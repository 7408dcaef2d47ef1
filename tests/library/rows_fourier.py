import numpy as np
from numpy import fft
from table import Row

from samples import layouts, sample, unaligned

LENGTHS = (1, 2, 7, 12, 64, 97, 1009, 0)
REAL = [sample(n) for n in LENGTHS] + [sample(8, "f"), sample(8, "int8"), unaligned(sample(8))]
COMPLEX = [sample(n, complex) for n in LENGTHS] + [sample(8, "F")] + layouts(sample((3, 10), complex))
GRID, WAVES, CUBE = sample((11, 6)), sample((11, 6), complex), sample((3, 4, 5))
CHOICES = [(n, axis) for n in (4, 15) for axis in (0, -1)] + [(0, 0), (3, 2)]


def repeated(a):
    total = np.zeros(len(a), np.complex128)
    for _ in range(3):
        total += fft.fft(a)
    return total, a.astype(np.complex128)


ROWS = [
    Row(lambda a: (fft.fft(a), fft.ifft(a)), COMPLEX + REAL + [((1, 2, 3),), sample((0, 3)), sample((300, 512))]),
    Row(repeated, [sample(6)]),
    Row(lambda a: fft.rfft(a), REAL + COMPLEX[:1], rejects={"argument-types": 1}),
    Row(lambda a: fft.irfft(a), COMPLEX + REAL[:3]),
    Row(lambda a, n, axis: (fft.fft(a, n, axis), fft.irfft(a, n, axis)), [(WAVES, *each) for each in CHOICES]),
    Row(lambda a, n, axis: (fft.ifft(a, n, axis), fft.rfft(a, n, axis)), [(GRID, *each) for each in CHOICES]),
    Row(lambda a: (fft.fft(a, norm="ortho"), fft.ifft(a, norm="forward"), fft.rfft(a, norm="forward")), [GRID]),
    Row(lambda a: fft.fft(a, norm="unitary"), [GRID], raises=True, rejects={"argument-types": 1}),
    Row(lambda a: fft.fft(a, out=a), [WAVES]),
    Row(lambda a: (fft.hfft(a), fft.hfft(a, 7, norm="forward"), fft.ihfft(np.abs(a))), [WAVES]),
    Row(
        lambda a: (fft.fft2(a), fft.ifft2(a), fft.irfft2(a)),
        [WAVES, GRID.T, CUBE, sample((4, 4), "f"), sample(3)],
        rejects={"axis-out-of-range": 1},
    ),
    Row(lambda a: (fft.rfft2(a), fft.irfft2(fft.rfft2(a), a.shape)), [GRID, GRID.T]),
    Row(lambda a: (fft.fftn(a), fft.ifftn(a, axes=(2, 0)), fft.rfftn(a, norm="ortho"), fft.irfftn(a)), [CUBE]),
    Row(lambda a, s: (fft.fftn(a, s, (0, 2)), fft.irfftn(a, s, (2, 1))), [(CUBE, (2, 9)), (CUBE, (-1, -1))]),
    Row(lambda n, d: (fft.fftfreq(n), fft.fftfreq(n, d), fft.rfftfreq(n, d)), [(n, 0.1) for n in (1, 6, 7, 0)]),
    Row(lambda n: fft.fftfreq(n), [-2], raises=True),
    Row(lambda a: (fft.fftshift(a), fft.ifftshift(a)), [sample(5, int), sample(0, int), WAVES, CUBE.T]),
    Row(lambda a, axis: (fft.fftshift(a, axis), fft.ifftshift(a, axes=(0, axis))), [(CUBE, k) for k in (0, 1, -1)]),
]
