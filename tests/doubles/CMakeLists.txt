# Each double is a libnvidia-ml.so.1 in a folder of its own, to be put on LD_LIBRARY_PATH.
function(nvml_double name)
  add_library(${name} SHARED nvml_calls.c nvml_model.c)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} m Threads::Threads)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/doubles/${name})
endfunction()

nvml_double(nvml DRIVER=590)
nvml_double(nvml-535 DRIVER=535) # its process entries are wider than its header says
nvml_double(nvml-440 DRIVER=440) # it lacks every newer call
