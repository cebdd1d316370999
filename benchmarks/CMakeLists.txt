find_path(NANOFLANN_DIR nanoflann.hpp)

add_executable(pointkit_bench native.cpp)
target_compile_options(pointkit_bench PRIVATE ${POINTKIT_WARNINGS})
target_link_libraries(pointkit_bench PRIVATE pointkit OpenMP::OpenMP_CXX)
if(NANOFLANN_DIR)
  target_include_directories(pointkit_bench SYSTEM PRIVATE ${NANOFLANN_DIR})
  # The peer gets its best settings.
  target_compile_options(pointkit_bench PRIVATE -march=native)
endif()
