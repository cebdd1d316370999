# Finds nvcc, and tries whether it can build our code. CMake's own tests of a compiler are fatal.

set(POINTKIT_NVCC_FLAGS --extended-lambda --expt-relaxed-constexpr
  --fmad=false)  # keeps the CPU's bits in a distance

# Sets `out` to the nvcc that the user names or the system has, followed by any flags given with it.
function(pointkit_find_nvcc out)
  if(CMAKE_CUDA_COMPILER)
    set(command ${CMAKE_CUDA_COMPILER})
  elseif(NOT "$ENV{CUDACXX}" STREQUAL "")
    get_filename_component(program "$ENV{CUDACXX}" PROGRAM PROGRAM_ARGS flags)
    separate_arguments(flags UNIX_COMMAND "${flags}")
    if(NOT program)
      set(program "$ENV{CUDACXX}")  # so that the trial names it
    endif()
    set(command ${program} ${flags})
  else()
    find_program(nvcc nvcc NO_CACHE PATH_SUFFIXES bin
      HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT
      PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda)
    set(command ${nvcc})
  endif()
  set(${out} "${command}" PARENT_SCOPE)
endfunction()

# Sets `out` to the compiler of the rest of the library, unless the user names one for nvcc.
function(pointkit_host_compiler out)
  separate_arguments(following UNIX_COMMAND "${CMAKE_CXX_COMPILER_ARG1}")
  if(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
    set(compiler "$ENV{CUDAHOSTCXX}")
  elseif(CMAKE_CUDA_HOST_COMPILER)
    set(compiler "${CMAKE_CUDA_HOST_COMPILER}")
  elseif(following MATCHES "^([^-;][^;]*)")  # CXX="ccache g++"
    set(compiler "${CMAKE_MATCH_1}")
  else()
    set(compiler "${CMAKE_CXX_COMPILER}")
  endif()
  set(${out} "${compiler}" PARENT_SCOPE)
endfunction()

# Builds a program that launches a kernel as ours are. Sets `out` to why that failed, or to nothing.
function(pointkit_try_nvcc out nvcc host_compiler architectures)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CUDA_FLAGS} $ENV{CUDAFLAGS}")
  pointkit_code_flags(code_flags "${architectures}")
  set(command ${nvcc} -ccbin=${host_compiler} -std=c++20 ${POINTKIT_NVCC_FLAGS} ${flags} ${code_flags}
    -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src -DPOINTKIT_CUDA=1
    ${PROJECT_SOURCE_DIR}/cmake/trial.cu -o ${PROJECT_BINARY_DIR}/nvcc_trial)
  set(${out} "" PARENT_SCOPE)
  if(command STREQUAL POINTKIT_PASSED_TRIAL)
    return()
  endif()
  execute_process(COMMAND ${command} RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(status EQUAL 0)
    set(POINTKIT_PASSED_TRIAL "${command}" CACHE INTERNAL "")
    return()
  endif()
  string(REGEX MATCH "[^\n]*([Ee]rror|fatal)[^\n]*" cause "${log}")
  if(cause STREQUAL "")
    set(cause "${log} (status: ${status})")
  endif()
  string(REGEX REPLACE "[^!-~]+" " " cause "${cause}")  # ASCII, which can be cut anywhere
  string(STRIP "${cause}" cause)
  string(SUBSTRING "${cause}" 0 500 cause)
  list(GET nvcc 0 program)
  list(JOIN architectures ", " names)
  set(${out} "${program} cannot build it for ${names} with ${host_compiler}: ${cause}" PARENT_SCOPE)
endfunction()
