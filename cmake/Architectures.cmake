# Which GPUs to build for. The lists are in CMake's form: "80-real" is machine code, "90-virtual" is
# PTX, which the driver compiles for any later GPU, and "90" is both.

# From the form of TORCH_CUDA_ARCH_LIST, such as "8.0 9.0+PTX" or "Ampere;Hopper".
function(pointkit_from_torch_architectures out listed)
  foreach(family "Maxwell=5.0 5.2+PTX" "Pascal=6.0 6.1+PTX" "Volta+Tegra=7.2" "Volta=7.0+PTX"
      "Turing=7.5+PTX" "Ampere+Tegra=8.7" "Ampere=8.0 8.6+PTX" "Ada=8.9+PTX" "Hopper=9.0+PTX"
      "Blackwell+Tegra=11.0" "Blackwell=10.0 10.3 12.0 12.1+PTX" "Rubin=10.7+PTX")
    string(REPLACE "=" ";" name_and_numbers "${family}")
    string(REPLACE ${name_and_numbers} listed "${listed}")
  endforeach()
  string(REGEX MATCHALL "[^ ;,]+" architectures "${listed}")
  list(TRANSFORM architectures REPLACE "^([0-9]+)\\.([0-9][a-z]?)$" "\\1\\2-real")
  list(TRANSFORM architectures REPLACE "^([0-9]+)\\.([0-9][a-z]?)\\+PTX$" "\\1\\2")
  set(${out} "${architectures}" PARENT_SCOPE)
endfunction()

# Machine code for each of the numbers that follow, and PTX for the latest.
function(pointkit_with_latest_ptx out)
  list(REMOVE_DUPLICATES ARGN)
  list(SORT ARGN COMPARE NATURAL)
  list(POP_BACK ARGN latest)
  list(TRANSFORM ARGN APPEND -real)
  set(${out} ${ARGN} ${latest} PARENT_SCOPE)
endfunction()

function(pointkit_choose_architectures out nvcc)
  if(CMAKE_CUDA_ARCHITECTURES)
    set(chosen ${CMAKE_CUDA_ARCHITECTURES})
  elseif(NOT "$ENV{CUDAARCHS}" STREQUAL "")
    string(REGEX MATCHALL "[^ ;,]+" chosen "$ENV{CUDAARCHS}")
  else()
    pointkit_from_torch_architectures(chosen "$ENV{TORCH_CUDA_ARCH_LIST}")
  endif()

  list(GET nvcc 0 program)
  if(chosen MATCHES "^all(-major)?$")
    execute_process(COMMAND ${program} --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+" known "${known}")
    if(chosen STREQUAL all-major)
      list(FILTER known INCLUDE REGEX "0$|^75$")
    endif()
    pointkit_with_latest_ptx(chosen ${known})
  elseif(chosen MATCHES "^(native)?$")
    get_filename_component(folder "${program}" DIRECTORY)
    find_program(query __nvcc_device_query HINTS ${folder} NO_CACHE)
    execute_process(COMMAND ${query} RESULT_VARIABLE status OUTPUT_VARIABLE present ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+" present "${present}")
    if(NOT status EQUAL 0 OR NOT present)
      # 75 is the oldest that CUDA 13 knows, and the code for 80 runs on 86 to 89 too.
      set(present 75 80 90)
    endif()
    pointkit_with_latest_ptx(chosen ${present})
  endif()
  set(${out} "${chosen}" PARENT_SCOPE)
endfunction()
