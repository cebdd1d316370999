# Adds src/cuda to the library, and sets POINTKIT_HAS_CUDA.
set(POINTKIT_CUDA AUTO CACHE STRING "ON, OFF, or AUTO: on where nvcc 12 or later is found")
set(POINTKIT_HAS_CUDA OFF)
file(GLOB POINTKIT_CUDA_SOURCES CONFIGURE_DEPENDS src/cuda/*.cu)

if(POINTKIT_CUDA STREQUAL EMULATED)  # for tests alone
  set(POINTKIT_HAS_CUDA ON)
  include(tests/emulator/Emulator.cmake)
  return()
elseif(POINTKIT_CUDA STREQUAL AUTO)
  find_package(CUDAToolkit 12 QUIET)
elseif(POINTKIT_CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
endif()
if(NOT POINTKIT_CUDA OR NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CUDAToolkit_BIN_DIR}/__nvcc_device_query
                  RESULT_VARIABLE no_gpu OUTPUT_VARIABLE present ERROR_QUIET)
  # 75 is the oldest that CUDA 13 knows. Its PTX runs on every later GPU.
  if(no_gpu OR NOT present MATCHES "^[0-9]")
    set(CMAKE_CUDA_ARCHITECTURES 75)
  else()
    set(CMAKE_CUDA_ARCHITECTURES native)
  endif()
endif()
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
set(CMAKE_CUDA_STANDARD 20)
enable_language(CUDA)
set(POINTKIT_HAS_CUDA ON)

add_library(pointkit_cuda OBJECT ${POINTKIT_CUDA_SOURCES})
target_include_directories(pointkit_cuda PRIVATE include src)
target_compile_definitions(pointkit_cuda PRIVATE POINTKIT_CUDA=1)
# --fmad=false keeps the CPU's bits in a distance.
target_compile_options(pointkit_cuda PRIVATE --fmad=false --extended-lambda --expt-relaxed-constexpr
  -Xptxas=--warn-on-spills $<$<BOOL:${POINTKIT_WERROR}>:--Werror=all-warnings>)
target_sources(pointkit PRIVATE $<TARGET_OBJECTS:pointkit_cuda>)
set_target_properties(pointkit PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
target_link_libraries(pointkit PRIVATE CUDA::cudart_static)
add_library(pointkit_cuda_runtime INTERFACE)  # for tests, which allocate on the GPU themselves
target_link_libraries(pointkit_cuda_runtime INTERFACE CUDA::cudart_static)
