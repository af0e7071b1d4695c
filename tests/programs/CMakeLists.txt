# Real clients for the probe. They need what `scripts/setup --all` installs.
file(GLOB nvtx_headers ${PROJECT_SOURCE_DIR}/.deps/nvidia/targets/*/include)
if(NOT EXISTS ${nvtx_headers}/nvtx3)
  return()
endif()

function(nvtx_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${nvtx_headers})
  target_link_libraries(${name} Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

nvtx_program(nvtx-client nvtx_client.c)
target_link_libraries(nvtx-client cuda)
nvtx_program(nvtx-pairs ${PROJECT_SOURCE_DIR}/bench/nvtx_pairs.c)
target_include_directories(nvtx-pairs PRIVATE ${PROJECT_SOURCE_DIR}/src)
