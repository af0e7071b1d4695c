# What is loaded into the job. It needs libc alone, and is never unloaded, since the job's threads
# and tables point into it.
function(probe name folder)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE src)
  target_link_libraries(${name} Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -fno-plt)
  target_link_options(${name} PRIVATE -Wl,-z,nodelete -Wl,-z,now -Wl,--as-needed)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  install(TARGETS ${name} DESTINATION ${folder})
endfunction()

file(GLOB probe_sources CONFIGURE_DEPENDS src/probe/*.c)
set(mpi_sources ${probe_sources})
list(FILTER mpi_sources INCLUDE REGEX "/(mpi[^/]*|link|writer)\\.c$")
list(FILTER probe_sources EXCLUDE REGEX "/mpi[^/]*$")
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
