# Sets POINTKIT_XSIMD_DIR to a folder that holds xsimd/xsimd.hpp, unless the user has.
#
# xsimd has no package on PyPI, but pythran's wheel carries its headers. pip installs that as a
# build requirement; without it or an installed xsimd, the same wheel is unpacked in the build tree.
set(POINTKIT_XSIMD_DIR "" CACHE PATH "A folder that holds xsimd/xsimd.hpp, version 14")
if(POINTKIT_XSIMD_DIR)
  return()
endif()

if(NOT SKBUILD)
  find_package(xsimd 14 QUIET)
  if(xsimd_FOUND)
    get_target_property(POINTKIT_XSIMD_DIR xsimd INTERFACE_INCLUDE_DIRECTORIES)
    return()
  endif()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c [[
from importlib.metadata import distribution
pythran = distribution("pythran")
assert pythran.version.startswith("0.19.")
print(pythran.locate_file("pythran"), end="")]]
  OUTPUT_VARIABLE POINTKIT_XSIMD_DIR ERROR_QUIET)
if(NOT POINTKIT_XSIMD_DIR)
  set(POINTKIT_XSIMD_DIR ${PROJECT_BINARY_DIR}/xsimd/pythran)
  if(NOT EXISTS ${POINTKIT_XSIMD_DIR}/xsimd/xsimd.hpp)
    execute_process(
      COMMAND ${Python_EXECUTABLE} -m pip install --quiet --no-deps --no-compile
              --target ${PROJECT_BINARY_DIR}/xsimd pythran==0.19.0
      RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "pip could not fetch xsimd. Install xsimd 14, or set POINTKIT_XSIMD_DIR.")
    endif()
  endif()
endif()
