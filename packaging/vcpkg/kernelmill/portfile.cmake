# An overlay port: it installs the checkout that it lies in.
set(VCPKG_BUILD_TYPE release)
get_filename_component(SOURCE_PATH "${CURRENT_PORT_DIR}/../../.." ABSOLUTE)

vcpkg_check_features(OUT_FEATURE_OPTIONS components
                     FEATURES cuda KERNELMILL_WITH_CUDA hip KERNELMILL_WITH_HIP llvm KERNELMILL_WITH_LLVM)
vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}" OPTIONS -DKERNELMILL_ONLY_INSTALL=ON ${components})
vcpkg_cmake_install()

file(RENAME "${CURRENT_PACKAGES_DIR}/share/${PORT}/LICENSE" "${CURRENT_PACKAGES_DIR}/share/${PORT}/copyright")
file(INSTALL "${CURRENT_PORT_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
