#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>

#include "core/half.h"
#include "runtime/simd/vector.h"

#endif

// What xsimd lacks, or does through memory: half types, widening loads, the halves of a transpose,
// and streaming stores. No other file uses intrinsics.
namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

#ifdef __aarch64__

template <int Bytes>
POINTKIT_INLINE Vector<std::uint32_t, Bytes> load_zero_extended(const std::uint16_t* from) {
  return vmovl_u16(vld1_u16(from));
}

template <int Bytes>
POINTKIT_INLINE Vector<float, Bytes> load_float16(const std::uint16_t* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

template <int Bytes>
POINTKIT_INLINE Vector<double, Bytes> load_as_double(const float* from) {
  return vcvt_f64_f32(vld1_f32(from));
}

template <int Bytes, class Piece>
POINTKIT_INLINE Vector<std::uint8_t, Bytes> load_pieces(const Piece& piece) {
  return vld1q_u8(reinterpret_cast<const std::uint8_t*>(piece(0)));
}

template <int Width, class A>
POINTKIT_INLINE void interleave_pieces(xsimd::batch<std::uint8_t, A>& low,
                                       xsimd::batch<std::uint8_t, A>& high) {
  using Lane = std::conditional_t<Width == 8, std::uint64_t,
                                  std::conditional_t<Width == 4, std::uint32_t, std::uint16_t>>;
  const auto first = xsimd::bitwise_cast<Lane>(low);
  const auto second = xsimd::bitwise_cast<Lane>(high);
  low = xsimd::bitwise_cast<std::uint8_t>(xsimd::zip_lo(first, second));
  high = xsimd::bitwise_cast<std::uint8_t>(xsimd::zip_hi(first, second));
}

template <class T>
POINTKIT_INLINE auto either_is_nan(Vector<T> a, Vector<T> b) {
  return xsimd::isnan(a) | xsimd::isnan(b);
}

// Arm cores notice runs of whole-line stores by themselves.
POINTKIT_INLINE void stream(std::uint8_t* to, Vector<std::uint8_t> bytes) {
  bytes.store_aligned(to);
}
POINTKIT_INLINE void finish_streaming() {}

#else

POINTKIT_INLINE __m128i load_64_bits(const void* from) {
  std::int64_t bits = 0;
  std::memcpy(&bits, from, sizeof(bits));
  return _mm_cvtsi64_si128(bits);
}

POINTKIT_INLINE __m128i load_128_bits(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}

template <int Bytes>
POINTKIT_INLINE Vector<std::uint32_t, Bytes> load_zero_extended(const std::uint16_t* from) {
  if constexpr (Bytes == 64) {
    return _mm512_cvtepu16_epi32(load<Bytes / 2>(from));
  } else if constexpr (Bytes == 32) {
    return _mm256_cvtepu16_epi32(load<Bytes / 2>(from));
  } else {
    return _mm_unpacklo_epi16(load_64_bits(from), _mm_setzero_si128());
  }
}

template <int Bytes>
POINTKIT_INLINE Vector<float, Bytes> load_float16(const std::uint16_t* from) {
  if constexpr (Bytes == 64) {
    return _mm512_cvtph_ps(load<Bytes / 2>(from));
  } else if constexpr (Bytes == 32) {
    return _mm256_cvtph_ps(load<Bytes / 2>(from));
  } else if constexpr (kIsa != Isa::baseline) {
    return _mm_cvtph_ps(load_64_bits(from));
  } else {
    // half::from_float16, a vector at a time.
    using Bits = Vector<std::int32_t, Bytes>;
    const auto bits = xsimd::bitwise_cast<std::int32_t>(load_zero_extended<Bytes>(from));
    const Bits magnitude = bits & Bits(half::kSign - 1);
    const Bits normal = (magnitude << half::kDroppedBits) + Bits(half::kBiasGap);
    const Bits special = keep(magnitude >= Bits(half::kFloat16Infinity), Bits(half::kBiasGap));
    const auto subnormal =
        xsimd::bitwise_cast<std::int32_t>(xsimd::to_float(magnitude) * half::kSubnormalStep);
    const Bits result =
        xsimd::select(magnitude < Bits(half::kFloat16Normal), subnormal, normal + special);
    return xsimd::bitwise_cast<float>(result | ((bits ^ magnitude) << 16));
  }
}

template <int Bytes>
POINTKIT_INLINE Vector<double, Bytes> load_as_double(const float* from) {
  if constexpr (Bytes == 64) {
    return _mm512_cvtps_pd(load<Bytes / 2>(from));
  } else if constexpr (Bytes == 32) {
    return _mm256_cvtps_pd(load<Bytes / 2>(from));
  } else {
    return _mm_cvtps_pd(_mm_castsi128_ps(load_64_bits(from)));
  }
}

/// A vector whose i-th piece of 16 bytes is read from `piece(i)`.
template <int Bytes, class Piece>
POINTKIT_INLINE Vector<std::uint8_t, Bytes> load_pieces(const Piece& piece) {
  if constexpr (Bytes == 64) {
    const auto upper = [&](int number) { return piece(number + 2); };
    return _mm512_inserti64x4(_mm512_castsi256_si512(load_pieces<Bytes / 2>(piece)),
                              load_pieces<Bytes / 2>(upper), 1);
  } else if constexpr (Bytes == 32) {
    return _mm256_set_m128i(load_128_bits(piece(1)), load_128_bits(piece(0)));
  } else {
    return load_128_bits(piece(0));
  }
}

#define POINTKIT_UNPACK(prefix, bits)                                 \
  {                                                                   \
    const auto unpacked_low = prefix##_unpacklo_epi##bits(low, high); \
    high = prefix##_unpackhi_epi##bits(low, high);                    \
    low = unpacked_low;                                               \
  }
#define POINTKIT_UNPACK_BY_WIDTH(prefix)                \
  if constexpr (Width == 2) POINTKIT_UNPACK(prefix, 16) \
  if constexpr (Width == 4) POINTKIT_UNPACK(prefix, 32) \
  if constexpr (Width == 8) POINTKIT_UNPACK(prefix, 64)

/// Zips lanes of `Width` bytes within each 16-byte piece; crossing pieces would cost twice as much.
template <int Width, class A>
POINTKIT_INLINE void interleave_pieces(xsimd::batch<std::uint8_t, A>& low,
                                       xsimd::batch<std::uint8_t, A>& high) {
  if constexpr (sizeof(low) == 64) {
    POINTKIT_UNPACK_BY_WIDTH(_mm512)
  } else if constexpr (sizeof(low) == 32) {
    POINTKIT_UNPACK_BY_WIDTH(_mm256)
  } else {
    POINTKIT_UNPACK_BY_WIDTH(_mm)
  }
}

#undef POINTKIT_UNPACK_BY_WIDTH
#undef POINTKIT_UNPACK

template <class T>
POINTKIT_INLINE auto either_is_nan(Vector<T> a, Vector<T> b) {
  using Mask = xsimd::batch_bool<T, Arch<kVectorBytes>>;
  if constexpr (sizeof(a) == 64 && sizeof(T) == 4) {
    return Mask(_mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q));
  } else if constexpr (sizeof(a) == 32 && sizeof(T) == 4) {
    return Mask(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
  } else {
    return xsimd::isnan(a) | xsimd::isnan(b);
  }
}

/// Stores to an aligned address without first reading its cache line.
template <class A>
POINTKIT_INLINE void stream(std::uint8_t* to, xsimd::batch<std::uint8_t, A> bytes) {
  if constexpr (sizeof(bytes) == 64) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to), bytes);
  } else if constexpr (sizeof(bytes) == 32) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), bytes);
  } else {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to), bytes);
  }
}

/// Makes streamed stores visible to other threads.
POINTKIT_INLINE void finish_streaming() { _mm_sfence(); }

#endif

/// a * b + c, rounded once where the instruction set can. Only convolution may use it.
template <class T>
POINTKIT_INLINE Vector<T> multiply_add(Vector<T> a, Vector<T> b, Vector<T> c) {
#ifdef __x86_64__
  // To xsimd, AVX2 with these instructions is another architecture.
  if constexpr (sizeof(a) == 32 && sizeof(T) == 4) {
    return _mm256_fmadd_ps(a, b, c);
  } else if constexpr (sizeof(a) == 32) {
    return _mm256_fmadd_pd(a, b, c);
  } else
#endif
    return xsimd::fma(a, b, c);
}

/// Each lane is two int16, and gets the sum of their two products.
template <class A>
POINTKIT_INLINE xsimd::batch<std::int32_t, A> dot_of_halves(xsimd::batch<std::int32_t, A> a,
                                                            xsimd::batch<std::int32_t, A> b) {
#ifdef __x86_64__
  if constexpr (sizeof(a) == 64) {
    return _mm512_madd_epi16(a, b);
  } else if constexpr (sizeof(a) == 32) {
    return _mm256_madd_epi16(a, b);
  } else {
    return _mm_madd_epi16(a, b);
  }
#else
  return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

/// xsimd::reduce_max by halving, which avoids its slow permutes across the whole vector.
template <class T, class A>
POINTKIT_INLINE T greatest_lane(xsimd::batch<T, A> values) {
  constexpr int kHalf = sizeof(values) / 2;
  if constexpr (kHalf < 16) {
    return xsimd::reduce_max(values);
  } else {
    std::array<T, kLanes<T, 2 * kHalf>> lanes;
    values.store_unaligned(lanes.data());
    return greatest_lane(
        xsimd::max(load<kHalf>(lanes.data()), load<kHalf>(&lanes[kLanes<T, kHalf>])));
  }
}

/// Loads one vector's worth of From, widened to To.
template <class To, int Bytes = kVectorBytes, class From>
POINTKIT_INLINE Vector<To, Bytes> load_as(const From* from) {
  if constexpr (std::is_same_v<From, To>) {
    return load<Bytes>(from);
  } else if constexpr (std::is_same_v<From, float>) {
    return load_as_double<Bytes>(from);
  } else if constexpr (std::is_same_v<From, std::uint16_t>) {
    return load_zero_extended<Bytes>(from);
  } else if constexpr (std::is_same_v<From, Float16>) {
    return load_float16<Bytes>(&from->bits);
  } else {
    return xsimd::bitwise_cast<float>(load_zero_extended<Bytes>(&from->bits) << 16);
  }
}

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
