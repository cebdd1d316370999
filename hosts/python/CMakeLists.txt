find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(_core PRIVATE ${POINTKIT_WARNINGS})
target_compile_definitions(_core PRIVATE POINTKIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE pointkit)
# PyTorch has copies of CUB and of the CUDA runtime, which must not stand in for these.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _core LIBRARY DESTINATION pointkit COMPONENT python)
