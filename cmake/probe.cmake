# What is loaded into the job. It needs libc alone, and is never unloaded, since the job's threads
# and tables point into it.
function(probe name folder)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE src)
  target_link_libraries(${name} Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -fno-plt)
  # It has an unwinder of its own, since loading libgcc_s could displace the one that the job needs.
  target_link_options(${name} PRIVATE -static-libgcc -Wl,-z,nodelete -Wl,-z,now -Wl,--as-needed)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  if(can_optimise_at_link_time AND NOT GPUWHY_SANITIZE)
    set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
  endif()
  install(TARGETS ${name} DESTINATION ${folder})
endfunction()

set(common src/probe/core/*.c src/probe/stacks/*.c src/cpython/*.c)
file(GLOB probe_sources CONFIGURE_DEPENDS ${common} src/probe/cuda/*.c src/probe/nvtx/*.c
                                          src/probe/openacc/*.c src/probe/opencl/*.c)
file(GLOB mpi_sources CONFIGURE_DEPENDS ${common} src/probe/mpi/*.c)
list(FILTER mpi_sources EXCLUDE REGEX "/mpi_32\\.c$")
find_path(GPUWHY_OPENCL_HEADERS CL/cl_layer.h)
if(NOT GPUWHY_OPENCL_HEADERS)
  message(WARNING "CL/cl_layer.h was not found, so OpenCL will not be traced")
  list(FILTER probe_sources EXCLUDE REGEX "/opencl[^/]*$")
endif()
probe(gpuwhy-probe lib/gpuwhy ${probe_sources})
if(GPUWHY_OPENCL_HEADERS)
  target_include_directories(gpuwhy-probe SYSTEM PRIVATE ${GPUWHY_OPENCL_HEADERS})
endif()
# It has a folder to itself, which may have to go on the job's library path.
probe(gpuwhy-mpi lib/gpuwhy/mpi ${mpi_sources})
target_compile_options(gpuwhy-mpi PRIVATE -ftls-model=initial-exec)

# src/record/injection.c says why each x86 platform has a folder. glibc names some by their CPU.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS "-m32 -shared -nostdlib -fno-sanitize=all")
check_c_source_compiles("typedef int nothing;" can_link_for_32_bits)
unset(CMAKE_REQUIRED_FLAGS)
if(can_link_for_32_bits AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(mpi_folder ${PROJECT_BINARY_DIR}/lib/gpuwhy/mpi)
  set(stub ${mpi_folder}/i686/libgpuwhy-mpi.so)
  file(MAKE_DIRECTORY ${mpi_folder}/i686)
  add_custom_command(OUTPUT ${stub} DEPENDS src/probe/mpi/mpi_32.c VERBATIM
                     COMMAND ${CMAKE_C_COMPILER} -m32 -shared -nostdlib -Wl,-z,noexecstack
                             ${PROJECT_SOURCE_DIR}/src/probe/mpi/mpi_32.c -o ${stub})
  add_custom_target(gpuwhy-mpi-32 ALL DEPENDS ${stub})
  foreach(platform x86_64 haswell xeon_phi)
    file(MAKE_DIRECTORY ${mpi_folder}/${platform})
    file(CREATE_LINK ../libgpuwhy-mpi.so ${mpi_folder}/${platform}/libgpuwhy-mpi.so SYMBOLIC)
  endforeach()
  install(DIRECTORY ${mpi_folder}/i686 ${mpi_folder}/x86_64 ${mpi_folder}/haswell
                    ${mpi_folder}/xeon_phi DESTINATION lib/gpuwhy/mpi)
endif()
