# The C library, with no Python. It is static unless BUILD_SHARED_LIBS is on.
cmake_minimum_required(VERSION 3.21)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(nnc VERSION ${version} DESCRIPTION "Dense neural networks" LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.c)
add_library(nnc ${sources})
add_library(nnc::nnc ALIAS nnc)
target_include_directories(nnc PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(nnc PROPERTIES
  C_STANDARD 11
  C_STANDARD_REQUIRED ON
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  DEFINE_SYMBOL NNC_EXPORTS
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

find_package(Threads REQUIRED)
target_link_libraries(nnc PRIVATE Threads::Threads)
if(MSVC)
  target_compile_options(nnc PRIVATE /fp:precise /experimental:c11atomics)
  target_compile_definitions(nnc PRIVATE _CRT_SECURE_NO_WARNINGS)
else()
  # As in setup.py, so that the bits are those of the Python package.
  target_compile_options(nnc PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno)
  # The kernels are unrolled by hand, so -O3 would only add to the size.
  target_compile_options(nnc PRIVATE "$<$<CONFIG:Release>:-O2;-ftree-vectorize>")
  # So would GCC's copying and padding of the code around their branches and functions.
  target_compile_options(nnc PRIVATE
    "$<$<C_COMPILER_ID:GNU>:-fno-thread-jumps;-fno-align-jumps;-fno-align-functions>")
  target_link_libraries(nnc PRIVATE m)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/nnc)
write_basic_package_version_file(nncConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS nnc EXPORT nncTargets)
install(FILES csrc/include/nnc.h TYPE INCLUDE)
install(EXPORT nncTargets NAMESPACE nnc:: DESTINATION ${package})
install(FILES cmake/nncConfig.cmake ${PROJECT_BINARY_DIR}/nncConfigVersion.cmake
  DESTINATION ${package})
