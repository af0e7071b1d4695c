# Built where there is an MPI and OpenCL. NVTX's headers are used if they are found.

if(MPI_FOUND AND OpenCL_FOUND)
  add_executable(join join.c)
  target_link_libraries(join MPI::MPI_C OpenCL::OpenCL ${CMAKE_DL_LIBS})
  target_include_directories(join SYSTEM PRIVATE ${nvtx_headers})
  set_target_properties(join PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  # scripts/demo must use the launcher that goes with the library.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/launcher "${MPIEXEC_EXECUTABLE}\n")
endif()
