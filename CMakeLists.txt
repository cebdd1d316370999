cmake_minimum_required(VERSION 3.25)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(pointkit VERSION ${version} LANGUAGES CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)

option(POINTKIT_BUILD_TESTS "Build the C++ tests" OFF)
option(POINTKIT_BUILD_BENCHMARKS "Build the C++ benchmark" OFF)
option(POINTKIT_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Most of a file's time goes into its headers, so files are compiled together. The library's own
# units are made in Parts.cmake.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# A fused multiply-add would change the bits of a distance from one machine to the next.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno;-fno-trapping-math>")
set(POINTKIT_WARNINGS -Wall -Wextra $<$<BOOL:${POINTKIT_WERROR}>:-Werror>)

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

add_library(pointkit)
add_library(pointkit::pointkit ALIAS pointkit)
target_include_directories(pointkit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(pointkit PUBLIC cxx_std_20)
target_compile_options(pointkit PRIVATE ${POINTKIT_WARNINGS})
target_link_libraries(pointkit PRIVATE OpenMP::OpenMP_CXX Threads::Threads)

include(cmake/Xsimd.cmake)
include(cmake/Parts.cmake)
include(cmake/Cuda.cmake)
set_target_properties(pointkit PROPERTIES HAS_CUDA ${POINTKIT_HAS_CUDA})
configure_file(cmake/build_facts.h.in generated/build_facts.h @ONLY)

if(SKBUILD OR POINTKIT_CUDA STREQUAL EMULATED)
  add_subdirectory(hosts/python)
endif()
if(NOT POINTKIT_CUDA STREQUAL EMULATED)
  include(cmake/Install.cmake)
endif()
if(POINTKIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(POINTKIT_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
