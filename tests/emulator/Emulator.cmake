# Builds src/cuda with the host's compiler, against the stand-ins for CUDA's headers in this folder.
add_library(pointkit_cuda_runtime STATIC
  ${CMAKE_CURRENT_LIST_DIR}/memory.cpp ${CMAKE_CURRENT_LIST_DIR}/threads.cpp)
target_include_directories(pointkit_cuda_runtime PUBLIC ${CMAKE_CURRENT_LIST_DIR})
target_compile_options(pointkit_cuda_runtime PRIVATE ${POINTKIT_WARNINGS} -O2)

function(pointkit_emulate target)
  set_source_files_properties(${ARGN} PROPERTIES
    LANGUAGE CXX COMPILE_OPTIONS "-xc++;-fno-strict-aliasing;-Wno-unknown-pragmas")
  target_link_libraries(${target} PRIVATE pointkit_cuda_runtime)
endfunction()

target_sources(pointkit PRIVATE ${POINTKIT_CUDA_SOURCES})
pointkit_emulate(pointkit ${POINTKIT_CUDA_SOURCES})
