#pragma once

// For functions that the per-instruction-set units call. Were such a function emitted out of line
// from an AVX unit, the linker could pick that copy for every caller.
#define POINTKIT_INLINE __attribute__((always_inline)) inline

// For functions that CUDA kernels call too. Those that are constexpr need no mark.
#ifdef __CUDACC__
#define POINTKIT_PORTABLE __host__ __device__ POINTKIT_INLINE
#else
#define POINTKIT_PORTABLE POINTKIT_INLINE
#endif
