cmake_minimum_required(VERSION 3.21...4.0)
project(wheelyard LANGUAGES CXX)
enable_testing()
add_subdirectory(example)
