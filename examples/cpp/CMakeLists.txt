cmake_minimum_required(VERSION 3.25)
project(pointkit_example LANGUAGES CXX)

find_package(pointkit REQUIRED)
add_executable(example main.cpp)
target_link_libraries(example PRIVATE pointkit::pointkit)
