# Adds the CUDA back end to the library where it can be built. Sets POINTKIT_HAS_CUDA, and the facts
# in build_facts.h.in.
if(NOT DEFINED POINTKIT_CUDA AND NOT "$ENV{POINTKIT_CUDA}" STREQUAL "")
  set(POINTKIT_CUDA "$ENV{POINTKIT_CUDA}")
endif()
set(POINTKIT_CUDA AUTO CACHE STRING "ON, OFF, or AUTO: on where nvcc can build it")
string(TOUPPER "${POINTKIT_CUDA}" POINTKIT_CUDA)
pointkit_units(POINTKIT_CUDA_SOURCES cuda cu cuda/*)

if(POINTKIT_CUDA STREQUAL EMULATED)  # for tests alone
  set(POINTKIT_HAS_CUDA ON)
  include(tests/emulator/Emulator.cmake)
  return()
endif()

include(cmake/Architectures.cmake)
include(cmake/Nvcc.cmake)
set(reason "")
pointkit_find_nvcc(nvcc_command)
if(NOT POINTKIT_CUDA)
  set(reason "POINTKIT_CUDA was OFF")
elseif(NOT nvcc_command)
  set(reason "nvcc was not found. Put version 12 or 13 on PATH, or name it in CUDACXX")
else()
  pointkit_host_compiler(host_compiler)
  pointkit_choose_architectures(architectures "${nvcc_command}")
  pointkit_try_nvcc(reason "${nvcc_command}" "${host_compiler}" "${architectures}")
endif()

if(NOT reason STREQUAL "" AND POINTKIT_CUDA AND NOT POINTKIT_CUDA STREQUAL AUTO)
  message(FATAL_ERROR "POINTKIT_CUDA is ON, but ${reason}")
elseif(POINTKIT_AFTER_FAILURE)  # see pyproject.toml
  if(NOT reason STREQUAL "" OR NOT POINTKIT_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "The build failed. The first error above says why.")
  endif()
  list(GET nvcc_command 0 program)
  set(reason "the build with ${program} failed. An install with POINTKIT_CUDA=ON shows the error")
endif()
if(NOT reason STREQUAL "")
  message(STATUS "pointkit is built without CUDA: ${reason}")
  set(POINTKIT_HAS_CUDA OFF)
  set(POINTKIT_NO_CUDA_REASON "${reason}")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND "$ENV{CUDACXX}" STREQUAL "")
  set(CMAKE_CUDA_COMPILER ${nvcc_command})
endif()
set(CMAKE_CUDA_HOST_COMPILER ${host_compiler})
# CMake tests the compiler on one architecture, and the library gets flags of our own.
list(GET architectures 0 CMAKE_CUDA_ARCHITECTURES)
enable_language(CUDA)
pointkit_code_flags(code_flags "${architectures}")
# CMake knows nvcc's flag only from 3.25.2 on, and Debian 12 has 3.25.1.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 20)
# This is for the host's part alone, which only queues work.
string(REPLACE -O3 -O1 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

# Left to itself, FindCUDAToolkit takes the runtime of any toolkit in CMAKE_PREFIX_PATH.
find_library(CUDA_cudart_static_LIBRARY cudart_static
  PATHS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} NO_DEFAULT_PATH)
find_package(CUDAToolkit REQUIRED)

set(POINTKIT_HAS_CUDA ON)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" POINTKIT_CUDA_VERSION "${CMAKE_CUDA_COMPILER_VERSION}")
set(POINTKIT_ARCHITECTURES ${architectures})
list(FILTER architectures EXCLUDE REGEX "-virtual$")
list(TRANSFORM architectures REPLACE "-real$" "")
list(REMOVE_DUPLICATES architectures)
list(JOIN architectures " " POINTKIT_MACHINE_CODE)

add_library(pointkit_cuda OBJECT ${POINTKIT_CUDA_SOURCES})
pointkit_compile_as_part(pointkit_cuda)
set_target_properties(pointkit pointkit_cuda PROPERTIES CUDA_ARCHITECTURES OFF)
# The PTX that is kept is for tools/check_kernels.py.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/ptx)
target_compile_options(pointkit_cuda PRIVATE ${POINTKIT_NVCC_FLAGS} ${code_flags}
  "$<$<BOOL:${POINTKIT_WERROR}>:--Werror=all-warnings;--keep;--keep-dir=${PROJECT_BINARY_DIR}/ptx>")
target_sources(pointkit PRIVATE $<TARGET_OBJECTS:pointkit_cuda>)
target_link_libraries(pointkit PRIVATE CUDA::cudart_static)
add_library(pointkit_cuda_runtime INTERFACE)  # for tests, which allocate on the GPU themselves
target_link_libraries(pointkit_cuda_runtime INTERFACE CUDA::cudart_static)
