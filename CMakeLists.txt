cmake_minimum_required(VERSION 3.16)
project(gpuwhy VERSION 0.1.0 LANGUAGES C)

option(GPUWHY_TESTS "Build the unit tests, the doubles and the benchmarks" ON)
option(GPUWHY_WERROR "Treat warnings as errors" OFF)
set(GPUWHY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)

add_compile_definitions(_GNU_SOURCE GPUWHY_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2 -Wvla)
if(GPUWHY_WERROR)
  add_compile_options(-Werror)
endif()
if(GPUWHY_SANITIZE)
  add_compile_options(-fsanitize=${GPUWHY_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${GPUWHY_SANITIZE})
endif()

# The analysis of one event crosses half a dozen small files.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_optimise_at_link_time)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(json REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(cairo REQUIRED IMPORTED_TARGET cairo-ft cairo-pdf cairo-svg cairo-png freetype2)
find_file(GPUWHY_FONT DejaVuSans.ttf PATHS /usr/share ${CMAKE_PREFIX_PATH}
          PATH_SUFFIXES fonts fonts/truetype/dejavu fonts/dejavu fonts/dejavu-sans-fonts fonts/TTF)
if(NOT GPUWHY_FONT)
  message(FATAL_ERROR "DejaVuSans.ttf was not found: run scripts/setup, or set GPUWHY_FONT")
endif()

# One library for each folder of src/. tests/e2e/test_layers.py holds the includes to this order.
function(layer name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC src)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

layer(base m ${CMAKE_DL_LIBS})
layer(model base)
layer(store model PkgConfig::zstd)
layer(sensors model ${CMAKE_DL_LIBS})
layer(record sensors Threads::Threads)
layer(import model PkgConfig::zlib PkgConfig::json PkgConfig::sqlite)
layer(merge model)
layer(analysis model)
layer(report analysis PkgConfig::json PkgConfig::cairo)
layer(export model)
if(can_optimise_at_link_time AND NOT GPUWHY_SANITIZE)
  set_target_properties(analysis PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
target_compile_definitions(report PRIVATE GPUWHY_FONT="${GPUWHY_FONT}")

# What is loaded into the job. It needs libc alone, and is never unloaded, since the job's threads
# and tables point into it.
function(probe name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE src)
  target_link_libraries(${name} Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -fno-plt)
  target_link_options(${name} PRIVATE -Wl,-z,nodelete -Wl,-z,now -Wl,--as-needed)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuwhy)
  install(TARGETS ${name} DESTINATION lib/gpuwhy)
endfunction()

file(GLOB probe_sources CONFIGURE_DEPENDS src/probe/*.c)
probe(gpuwhy-probe ${probe_sources})

file(GLOB commands CONFIGURE_DEPENDS src/cli/*.c)
add_executable(gpuwhy ${commands})
target_link_libraries(gpuwhy store record import merge report export)
set_target_properties(gpuwhy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                        INSTALL_RPATH "$ORIGIN/../lib/gpuwhy")
# RPATH, unlike RUNPATH, also finds the libraries that a bundle's libraries need.
target_link_options(gpuwhy PRIVATE -Wl,--disable-new-dtags)
install(TARGETS gpuwhy DESTINATION bin)

add_subdirectory(tests/hardware)
if(GPUWHY_TESTS)
  enable_testing()
  add_subdirectory(tests/doubles)
  add_subdirectory(tests/programs)
  add_subdirectory(tests/unit)
  add_subdirectory(bench)
endif()
