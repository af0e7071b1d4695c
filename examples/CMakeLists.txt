# Built where there is OpenCL; join and uneven-ranks need an MPI too. NVTX's headers are used if they are found.

if(OpenCL_FOUND)
  add_library(example STATIC example.c)
  target_link_libraries(example PUBLIC OpenCL::OpenCL PkgConfig::zlib Threads::Threads m
                                       ${CMAKE_DL_LIBS})
  target_include_directories(example SYSTEM PUBLIC ${nvtx_headers})
  foreach(name serial-input tiny-launches needless-sync blocking-copy two-faults)
    string(REPLACE - _ file ${name}.c)
    add_executable(${name} ${file})
    target_link_libraries(${name} example)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
endif()

if(MPI_FOUND AND OpenCL_FOUND)
  add_executable(join join.c)
  target_link_libraries(join MPI::MPI_C OpenCL::OpenCL ${CMAKE_DL_LIBS})
  target_include_directories(join SYSTEM PRIVATE ${nvtx_headers})
  set_target_properties(join PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_executable(uneven-ranks uneven_ranks.c)
  target_link_libraries(uneven-ranks example MPI::MPI_C)
  set_target_properties(uneven-ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  # scripts/demo must use the launcher that goes with the library.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/launcher "${MPIEXEC_EXECUTABLE}\n")
endif()
