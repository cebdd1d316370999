include(FetchContent)
set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF)
FetchContent_Declare(googletest
  URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz
  FIND_PACKAGE_ARGS NAMES GTest)
FetchContent_MakeAvailable(googletest)

file(GLOB tests CONFIGURE_DEPENDS */*_test.cpp support/*.cpp)
add_executable(pointkit_tests ${tests})
target_include_directories(pointkit_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
# The tests' own loops need no more, and compile in half the time.
target_compile_options(pointkit_tests PRIVATE ${POINTKIT_WARNINGS} -O1)
target_link_libraries(pointkit_tests PRIVATE pointkit GTest::gtest_main)
target_compile_definitions(pointkit_tests PRIVATE POINTKIT_CUDA=$<BOOL:${POINTKIT_HAS_CUDA}>)
if(POINTKIT_HAS_CUDA)
  target_link_libraries(pointkit_tests PRIVATE pointkit_cuda_runtime)
endif()
add_test(NAME pointkit_tests COMMAND pointkit_tests)
