# Without GPUWHY_FUZZ they are only compiled, for the warnings and the linter.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
if(NOT GPUWHY_FUZZ)
  add_library(fuzzers OBJECT fuzz.c ${fuzzers})
  target_link_libraries(fuzzers cli)
  return()
endif()

foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} fuzz.c)
  target_link_libraries(${name} cli -fsanitize=fuzzer)
endforeach()
