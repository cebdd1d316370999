find_path(NANOFLANN_DIR nanoflann.hpp)

add_executable(pointkit_bench native.cpp native_search.cpp)
target_compile_options(pointkit_bench PRIVATE ${POINTKIT_WARNINGS})
target_link_libraries(pointkit_bench PRIVATE pointkit OpenMP::OpenMP_CXX)
if(NANOFLANN_DIR)
  target_include_directories(pointkit_bench SYSTEM PRIVATE ${NANOFLANN_DIR})
  # A peer gets its best settings.
  target_compile_options(pointkit_bench PRIVATE -march=native)
endif()

if(CMAKE_CUDA_COMPILER_LOADED)
  add_library(pointkit_brute_force MODULE brute_force.cu)
  set_target_properties(pointkit_brute_force PROPERTIES CUDA_ARCHITECTURES "${POINTKIT_ARCHITECTURES}")
  target_compile_options(pointkit_brute_force PRIVATE --expt-relaxed-constexpr)
elseif(POINTKIT_CUDA STREQUAL EMULATED)  # for clang-tidy
  pointkit_emulate(pointkit_brute_force brute_force.cu)
endif()
