add_executable(bare-loop bare_loop.c)
target_link_libraries(bare-loop base)
add_executable(make-recording make_recording.c)
target_link_libraries(make-recording store)
