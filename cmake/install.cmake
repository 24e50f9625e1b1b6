# The headers, and a CMake package that finds them relative to itself.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_DATADIR}/kernelmill)
configure_package_config_file(cmake/kernelmill-config.cmake.in kernelmill-config.cmake
                              INSTALL_DESTINATION ${package_directory} PATH_VARS CMAKE_INSTALL_INCLUDEDIR
                              NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# A program written against one release works with every later one.
write_basic_package_version_file(kernelmill-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

install(DIRECTORY include/kernelmill TYPE INCLUDE)
install(FILES cmake/components.cmake cmake/functions.cmake LICENSE ${PROJECT_BINARY_DIR}/kernelmill-config.cmake
              ${PROJECT_BINARY_DIR}/kernelmill-config-version.cmake
        DESTINATION ${package_directory})
