# Each folder of src/ that holds a family, an engine or a layer is one part. A part's files are
# compiled as one unit for the host, one for each instruction set (simd/) and one for CUDA (cuda/).
file(GLOB POINTKIT_PARTS CONFIGURE_DEPENDS LIST_DIRECTORIES true
  src/ops/* src/engines/* src/registry src/checks src/runtime src/core)

# Sets `out` to a unit for each part, of its files that match the patterns. CMake's own unity builds
# leave out CUDA before version 3.31.
function(pointkit_units out kind extension)
  set(units)
  set(families "")
  foreach(part IN LISTS POINTKIT_PARTS)
    set(text "")
    foreach(pattern IN LISTS ARGN)
      file(GLOB files CONFIGURE_DEPENDS ${part}/${pattern}.${extension})
      foreach(file IN LISTS files)
        string(APPEND text "#include \"${file}\"  // NOLINT(bugprone-suspicious-include)\n")
      endforeach()
    endforeach()
    if(text)
      get_filename_component(name ${part} NAME)
      # A linker drops a unit that nothing calls, and with it the operators that it registers.
      if(kind STREQUAL host AND part MATCHES "/src/ops/[^/]+$")
        string(APPEND text "namespace pointkit::registry { void link_${name}(); void link_${name}() {} }\n")
        string(APPEND families "void link_${name}(); link_${name}(); ")
      elseif(kind STREQUAL host AND name STREQUAL registry)
        string(APPEND text "void pointkit::registry::link_families() { ${families}}\n")
      endif()
      list(APPEND units ${PROJECT_BINARY_DIR}/units/${kind}/${name}.${extension})
      file(CONFIGURE OUTPUT units/${kind}/${name}.${extension} CONTENT "@text@" @ONLY)
    endif()
  endforeach()
  set(${out} ${units} PARENT_SCOPE)
endfunction()

# Has `target` compiled as the library's code is.
function(pointkit_compile_as_part target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_BINARY_DIR}/generated)
  target_compile_definitions(${target} PRIVATE POINTKIT_CUDA=$<BOOL:$<TARGET_PROPERTY:pointkit,HAS_CUDA>>)
endfunction()

# A back end goes before its front, since a specialization must come before its use.
pointkit_units(sources host cpp cpu/* *)
target_sources(pointkit PRIVATE ${sources})
pointkit_compile_as_part(pointkit)

# src/runtime/cpu/isa.cpp tests for the same features.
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

pointkit_units(kernels simd cpp simd/*)
foreach(isa IN LISTS isas)
  add_library(pointkit_${isa} OBJECT ${kernels})
  pointkit_compile_as_part(pointkit_${isa})
  target_include_directories(pointkit_${isa} SYSTEM PRIVATE ${POINTKIT_XSIMD_DIR})
  target_compile_definitions(pointkit_${isa} PRIVATE POINTKIT_TARGET=${isa})
  # Optimized in debug builds too: a library function left out of line could be linked, with this
  # instruction set's code in it, into callers that run anywhere.
  target_compile_options(pointkit_${isa} PRIVATE
    ${POINTKIT_WARNINGS} ${${isa}_flags} -fopenmp-simd $<$<CONFIG:Debug,>:-O1>)
  # Reading xsimd takes as long as compiling most units.
  target_precompile_headers(pointkit_${isa} PRIVATE src/runtime/simd/vector.h)
  target_sources(pointkit PRIVATE $<TARGET_OBJECTS:pointkit_${isa}>)
endforeach()
