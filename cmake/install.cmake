# The installed tree, which can be moved, and the .deb. The build folder has the same layout.
install(TARGETS gpuwhy DESTINATION bin)

foreach(tool spark jupyter prometheus python slurm)
  install(DIRECTORY integrations/${tool} DESTINATION share/gpuwhy USE_SOURCE_PERMISSIONS
          PATTERN __pycache__ EXCLUDE)
endforeach()
install(FILES integrations/bash/gpuwhy DESTINATION share/bash-completion/completions)
file(GLOB_RECURSE integrations CONFIGURE_DEPENDS integrations/*)
set(shared ${PROJECT_BINARY_DIR}/share/gpuwhy)
add_custom_command(OUTPUT ${shared}/spark/discover-gpus DEPENDS ${integrations} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/integrations ${shared})
add_custom_target(integrations ALL DEPENDS ${shared}/spark/discover-gpus)

set(manuals ${PROJECT_BINARY_DIR}/share/man/man1)
add_custom_command(OUTPUT ${manuals}/gpuwhy.1 DEPENDS gpuwhy scripts/manuals
                   COMMAND ${PROJECT_SOURCE_DIR}/scripts/manuals $<TARGET_FILE:gpuwhy> ${manuals}
                   VERBATIM)
add_custom_target(manuals ALL DEPENDS ${manuals}/gpuwhy.1)
install(DIRECTORY ${manuals} DESTINATION share/man)
install(DIRECTORY docs/ DESTINATION share/doc/gpuwhy)
install(FILES LICENSE DESTINATION share/doc/gpuwhy RENAME copyright)
install(FILES node_modules/uplot/LICENSE DESTINATION share/doc/gpuwhy/licences/uplot)
if(EXISTS /usr/share/doc/fonts-dejavu-core/copyright AND GPUWHY_FONT MATCHES "^/usr/")
  install(FILES /usr/share/doc/fonts-dejavu-core/copyright
          DESTINATION share/doc/gpuwhy/licences/dejavu)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gpuwhy project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Shows what a job's GPUs did, its energy, and why it was slow")
set(CPACK_PACKAGE_DESCRIPTION "A monitor, power tracer, profiler and dashboard for GPU jobs.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
