# Compiles src/cpu/simd once for each instruction set. src/cpu/isa.cpp tests for the same features.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(isas baseline avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(isas baseline)
else()
  message(FATAL_ERROR "pointkit runs on x86-64 and 64-bit Arm, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mtune=haswell)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 warns about the deliberately undefined vectors in its own AVX-512 headers.
  list(APPEND avx512_flags -Wno-maybe-uninitialized -Wno-uninitialized)
endif()

file(GLOB kernels CONFIGURE_DEPENDS src/cpu/simd/*.cpp)
foreach(isa IN LISTS isas)
  add_library(pointkit_${isa} OBJECT ${kernels})
  target_include_directories(pointkit_${isa} PRIVATE include src)
  target_include_directories(pointkit_${isa} SYSTEM PRIVATE ${POINTKIT_XSIMD_DIR})
  target_compile_definitions(pointkit_${isa} PRIVATE POINTKIT_TARGET=${isa})
  # Optimized in debug builds too: a library function left out of line could be linked, with this
  # instruction set's code in it, into callers that run anywhere.
  target_compile_options(pointkit_${isa} PRIVATE
    ${POINTKIT_WARNINGS} ${${isa}_flags} -fopenmp-simd $<$<CONFIG:Debug,>:-O1>)
  target_sources(pointkit PRIVATE $<TARGET_OBJECTS:pointkit_${isa}>)
endforeach()
