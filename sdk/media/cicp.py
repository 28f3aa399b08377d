"""The code points of ITU-T H.273, by which PNG (`cICP`), HEIC and AVIF (`nclx`) name a colour space.

There are four bytes: primaries, transfer function, matrix and full range.
"""

import numpy as np

from stegokit.media.icc import Curve, Primaries

LEVELS: Curve = np.arange(256) / 255

_D65, _ILLUMINANT_C = (0.3127, 0.329), (0.31, 0.316)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_SMPTE_170 = (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
SRGB_PRIMARIES = (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_PRIMARIES = {
    4: (*_ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),  # NTSC of 1953
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),  # PAL
    6: _SMPTE_170,
    7: _SMPTE_170,
    8: (*_ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),  # film
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    10: (1 / 3, 1 / 3, 1, 0, 0, 1, 0, 0),  # CIE XYZ
    11: (0.314, 0.351, *_P3),  # cinema P3
    12: (*_D65, *_P3),  # Display P3
    22: (*_D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),  # EBU 3213
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_PQ, _HLG = 16, 18
_REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408: where HDR puts the white of an ordinary picture
_KNEE = 0.5  # tone mapping leaves light below this share of reference white as it is


def is_hdr(cicp: bytes) -> bool:
    return cicp[1] in (_PQ, _HLG)


def primaries_of(cicp: bytes) -> Primaries:
    return _PRIMARIES.get(cicp[0], SRGB_PRIMARIES)


def curve_of(cicp: bytes, brightest: int = 255) -> Curve:
    """For an ordinary display. HDR is tone-mapped so that level `brightest` becomes white at most."""
    _, transfer, _, full_range = cicp
    signal = LEVELS if full_range else ((np.arange(256) - 16) / 219).clip(0, 1)
    if is_hdr(cicp):
        light = (_pq_nits(signal) if transfer == _PQ else _hlg_nits(signal)) / _REFERENCE_WHITE_NITS
        return _tone_mapped(light, max(1.0, light[brightest]))
    # The curves of television cameras, such as BT.709's, are taken to be shown as sRGB.
    return signal ** _GAMMAS[transfer] if transfer in _GAMMAS else srgb_to_linear(signal)


def srgb_to_linear(signal: Curve) -> Curve:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _pq_nits(signal: Curve) -> Curve:
    """ITU-R BT.2100, table 4."""
    power = signal ** (32 / 2523)
    nits: Curve = 10_000 * ((power - 107 / 128).clip(0) / (2413 / 128 - 299 / 16 * power)) ** (8192 / 1305)
    return nits


def _hlg_nits(signal: Curve) -> Curve:
    """ITU-R BT.2100, table 5, at 1,000 nits. A profile must apply the system gamma to each channel alone."""
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, upper) ** 1.2


def _tone_mapped(light: Curve, peak: float) -> Curve:
    """Reinhard's extended curve above the knee. It changes nothing when `peak` is 1."""
    over, most = (light - _KNEE).clip(0) / (1 - _KNEE), (peak - _KNEE) / (1 - _KNEE)
    mapped: Curve = np.minimum(light, _KNEE) + (1 - _KNEE) * over * (1 + over / most**2) / (1 + over)
    return mapped.clip(0, 1)
