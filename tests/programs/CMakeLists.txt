# Real clients for the probe, each built if what it needs is there, as after `scripts/setup --all`.
if(EXISTS ${nvtx_headers}/nvtx3)
  add_executable(nvtx-client nvtx_client.c)
  target_include_directories(nvtx-client SYSTEM PRIVATE ${nvtx_headers})
  target_link_libraries(nvtx-client cuda Threads::Threads ${CMAKE_DL_LIBS})
  add_executable(awkward awkward.c)
  target_include_directories(awkward SYSTEM PRIVATE ${nvtx_headers})
  target_link_libraries(awkward ${CMAKE_DL_LIBS})
endif()

foreach(mpi ompi-c mpich)
  pkg_check_modules(${mpi} QUIET IMPORTED_TARGET ${mpi})
  if(${mpi}_FOUND)
    add_executable(mpi-client-${mpi} mpi_client.c)
    target_link_libraries(mpi-client-${mpi} PkgConfig::${mpi} Threads::Threads)
    add_executable(hangs-${mpi} hangs.c)
    target_link_libraries(hangs-${mpi} PkgConfig::${mpi})
    add_executable(mpi4-client-${mpi} mpi4_client.c)
    target_link_libraries(mpi4-client-${mpi} PkgConfig::${mpi})
  endif()
endforeach()

if(OpenCL_FOUND)
  add_executable(opencl-client opencl_client.c)
  target_link_libraries(opencl-client OpenCL::OpenCL)
endif()

add_executable(without-perf stacks/without_perf.c)

include(CheckSymbolExists)
check_symbol_exists(CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD CL/cl_layer.h has_amd_topology)
check_symbol_exists(CL_DEVICE_PCI_BUS_INFO_KHR CL/cl_layer.h has_pci_bus_info)
if(has_amd_topology AND has_pci_bus_info)
  add_library(opencl-layer MODULE opencl_layer.c)
  set_target_properties(opencl-layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                ${PROJECT_BINARY_DIR}/doubles/opencl)
endif()

include(CheckIncludeFile)
check_include_file(acc_prof.h has_acc_prof)
if(has_acc_prof)
  add_executable(openacc-runtime openacc_runtime.c)
  target_link_libraries(openacc-runtime ${CMAKE_DL_LIBS})
  # The header is among GCC's own, where clang-tidy would not look.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include
                  OUTPUT_VARIABLE compiler_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_compile_options(openacc-runtime PRIVATE -idirafter${compiler_headers})
endif()
