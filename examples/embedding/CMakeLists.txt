# cmake -S examples/embedding -B build/examples -DCMAKE_PREFIX_PATH=<where nnc is installed>
cmake_minimum_required(VERSION 3.21)
project(nnc_examples LANGUAGES C CXX)

find_package(nnc 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(score score.c)
target_link_libraries(score PRIVATE nnc::nnc)

add_executable(reach reach.cpp)
target_compile_features(reach PRIVATE cxx_std_17)
target_link_libraries(reach PRIVATE nnc::nnc Threads::Threads)
