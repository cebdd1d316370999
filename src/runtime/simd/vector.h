#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>
#include <xsimd/xsimd.hpp>

#include "core/inline.h"
#include "runtime/cpu/isa.h"

// The files of this folder are compiled once for each instruction set, which POINTKIT_TARGET names.
// Whatever they define must be in that namespace or an unnamed one, or the builds would collide.
namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

constexpr Isa kIsa = Isa::POINTKIT_TARGET;
constexpr int kVectorBytes = kIsa == Isa::avx512 ? 64 : kIsa == Isa::avx2 ? 32 : 16;

#ifdef __aarch64__
template <int Bytes>
using Arch = xsimd::neon64;
#else
template <int Bytes>
using Arch = std::conditional_t<
    Bytes == 64, xsimd::avx512bw,
    std::conditional_t<Bytes == 32, xsimd::avx2,
                       std::conditional_t<kIsa == Isa::baseline, xsimd::sse2, xsimd::sse4_2>>>;
#endif

template <class T, int Bytes = kVectorBytes>
using Vector = xsimd::batch<T, Arch<Bytes>>;

template <class T, int Bytes = kVectorBytes>
constexpr int kLanes = Bytes / static_cast<int>(sizeof(T));

/// The bytes of the widest vector with at most `Lanes` lanes.
template <class T, int Lanes>
constexpr int kBytesFor = kLanes<T> < Lanes ? kVectorBytes : Lanes * static_cast<int>(sizeof(T));

/// The signed integer as wide as T.
template <class T>
using IntegerLike =
    std::conditional_t<sizeof(T) == 8, std::int64_t,
                       std::conditional_t<sizeof(T) == 4, std::int32_t, std::int16_t>>;

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <class T>
constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();

template <int Bytes = kVectorBytes, class T>
POINTKIT_INLINE Vector<T, Bytes> load(const T* from) {
  return Vector<T, Bytes>::load_unaligned(from);
}

/// The lanes of `values` where `mask` is set, and 0 elsewhere. On SSE and AVX2 a select costs more.
template <class T, class A>
POINTKIT_INLINE xsimd::batch<T, A> keep(xsimd::batch_bool<T, A> mask, xsimd::batch<T, A> values) {
  if constexpr (sizeof(values) == 64 || XSIMD_WITH_NEON64) {
    return xsimd::select(mask, values, xsimd::batch<T, A>(T{0}));
  } else {
    return values & xsimd::batch<T, A>(mask.data);
  }
}

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
