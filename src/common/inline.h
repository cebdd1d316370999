#pragma once

// For functions that the per-instruction-set units call. Were such a function emitted out of line
// from an AVX unit, the linker could pick that copy for every caller.
#define POINTKIT_INLINE __attribute__((always_inline)) inline
