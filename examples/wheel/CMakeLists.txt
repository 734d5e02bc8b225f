cmake_minimum_required(VERSION 3.13)
project(robot LANGUAGES C)

add_subdirectory(wheel)
add_executable(robot main.c)
target_link_libraries(robot PRIVATE wheel)
