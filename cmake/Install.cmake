include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pointkit)
install(TARGETS pointkit EXPORT pointkit_targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/pointkit TYPE INCLUDE)
install(EXPORT pointkit_targets NAMESPACE pointkit:: FILE pointkit-targets.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(pointkit-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/pointkit-config.cmake . @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pointkit-config.cmake
              ${PROJECT_BINARY_DIR}/pointkit-config-version.cmake
        DESTINATION ${package_dir})
