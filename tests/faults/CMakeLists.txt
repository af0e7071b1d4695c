# The job of tests/e2e/job/test_campaign.py.
if(EXISTS ${nvtx_headers}/nvtx3 AND NOT GPUWHY_SANITIZE)
  add_executable(fault-job job.c)
  target_include_directories(fault-job SYSTEM PRIVATE ${nvtx_headers})
  target_link_libraries(fault-job Threads::Threads ${CMAKE_DL_LIBS})
  add_executable(fault-job-static job.c)
  target_include_directories(fault-job-static SYSTEM PRIVATE ${nvtx_headers})
  target_link_libraries(fault-job-static Threads::Threads ${CMAKE_DL_LIBS} -static)
endif()

# Always compiled, so that the linters see it.
add_library(late_wakeups OBJECT late_wakeups.c)
if(GPUWHY_LATE_WAKEUPS)
  target_sources(gpuwhy PRIVATE $<TARGET_OBJECTS:late_wakeups>)
  foreach(call fork poll recv clock_nanosleep pthread_cond_timedwait pthread_create)
    target_link_options(gpuwhy PRIVATE -Wl,--wrap=${call})
  endforeach()
endif()

# For tests/e2e/job/test_closing_analysis.py.
add_library(endless-analysis MODULE endless_analysis.c)
set_target_properties(endless-analysis PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/doubles)
