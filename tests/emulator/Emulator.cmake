# Builds the cuda/ folders with the host's compiler, against the stand-ins for CUDA's headers in this folder.
set(POINTKIT_CUDA_VERSION 13.0)
add_library(pointkit_cuda_runtime STATIC
  ${CMAKE_CURRENT_LIST_DIR}/memory.cpp ${CMAKE_CURRENT_LIST_DIR}/threads.cpp)
target_include_directories(pointkit_cuda_runtime PUBLIC ${CMAKE_CURRENT_LIST_DIR})
target_compile_options(pointkit_cuda_runtime PRIVATE ${POINTKIT_WARNINGS} -O2)

function(pointkit_emulate target)
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  target_compile_options(${target} PRIVATE
    ${POINTKIT_WARNINGS} -xc++ -fno-strict-aliasing -Wno-unknown-pragmas)
  target_link_libraries(${target} PRIVATE pointkit_cuda_runtime)
endfunction()

pointkit_emulate(pointkit_cuda ${POINTKIT_CUDA_SOURCES})
pointkit_compile_as_part(pointkit_cuda)
target_sources(pointkit PRIVATE $<TARGET_OBJECTS:pointkit_cuda>)
target_link_libraries(pointkit PRIVATE pointkit_cuda_runtime)

pointkit_emulate(pointkit_trial cmake/trial.cu)  # for clang-tidy
target_include_directories(pointkit_trial PRIVATE include src)
target_compile_definitions(pointkit_trial PRIVATE POINTKIT_CUDA=1)

# A GPU needs its loads aligned. The CPU's kernels would fault by themselves where they do.
foreach(isa IN LISTS isas)
  target_compile_options(pointkit_${isa} PRIVATE -fno-sanitize=alignment)
endforeach()
