# Installs the command, the library, its CMake and pkg-config files, the man page and the completions.
# No file holds the prefix, so an installation can be moved.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(command_destination ${SKBUILD_SCRIPTS_DIR})
  set(data_destination ${SKBUILD_DATA_DIR}/share)
  set(man_destination ${data_destination}/man)
  set(header_destination samebits/include)
  set(library_destination samebits)
  set(config_destination samebits/cmake)
else()
  set(command_destination ${CMAKE_INSTALL_BINDIR})
  set(data_destination ${CMAKE_INSTALL_DATADIR})
  set(man_destination ${CMAKE_INSTALL_MANDIR})
  set(header_destination ${CMAKE_INSTALL_INCLUDEDIR})
  set(library_destination ${CMAKE_INSTALL_LIBDIR})
  set(config_destination ${CMAKE_INSTALL_LIBDIR}/cmake/samebits)
  # Before 1.0, a minor version may change the ABI. A wheel cannot hold the links that this needs.
  set_target_properties(samebits PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  install(FILES LICENSE TYPE DOC)
endif()

install(TARGETS samebits_command DESTINATION ${command_destination})
install(TARGETS samebits EXPORT samebits
        DESTINATION ${library_destination} INCLUDES DESTINATION ${header_destination})
install(DIRECTORY include/samebits DESTINATION ${header_destination})

set(generated ${PROJECT_BINARY_DIR}/generated)
install(EXPORT samebits NAMESPACE samebits:: FILE samebitsConfig.cmake DESTINATION ${config_destination})
write_basic_package_version_file(${generated}/samebitsConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${generated}/samebitsConfigVersion.cmake DESTINATION ${config_destination})

foreach(kind library header)
  cmake_path(ABSOLUTE_PATH ${kind}_destination BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE ${kind}_folder)
endforeach()
file(RELATIVE_PATH headers_from_library ${library_folder} ${header_folder})
configure_file(cmake/samebits.pc.in ${generated}/samebits.pc @ONLY)
install(FILES ${generated}/samebits.pc DESTINATION ${library_destination}/pkgconfig)

# The command looks for the CUDA kernels in the library's folder.
if(NOT SKBUILD)
  file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_source_files_properties(src/core/home.c PROPERTIES
    COMPILE_DEFINITIONS SB_LIBRARY_FROM_COMMAND="${library_from_command}")
endif()

# Installs what `samebits ARGN` prints.
function(install_printed name destination)
  add_custom_command(OUTPUT ${generated}/${name} COMMAND samebits_command ${ARGN} > ${generated}/${name}
                     DEPENDS samebits_command VERBATIM)
  target_sources(samebits_manuals PRIVATE ${generated}/${name})
  install(FILES ${generated}/${name} DESTINATION ${destination})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_target(samebits_manuals ALL)
  install_printed(samebits.1 ${man_destination}/man1 manual)
  install_printed(samebits ${data_destination}/bash-completion/completions completion bash)
  install_printed(_samebits ${data_destination}/zsh/site-functions completion zsh)
  install_printed(samebits.fish ${data_destination}/fish/vendor_completions.d completion fish)
endif()
