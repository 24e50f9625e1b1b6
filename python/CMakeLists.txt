# The PyTorch package: for a wheel, which scikit-build-core makes, or in the build folder for KERNELMILL_PYTHON.
if(NOT SKBUILD)
  set(Python_EXECUTABLE ${KERNELMILL_PYTHON})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are not held to this project's warnings or lint.
get_directory_property(warnings COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
nanobind_add_module(kernelmill_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS native/module.cpp)
target_compile_options(kernelmill_python PRIVATE ${warnings})
# PyTorch's process has other copies of fmt and LLD.
target_link_options(kernelmill_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(kernelmill_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY kernelmill
                                                   EXPORT_COMPILE_COMMANDS ON INSTALL_RPATH_USE_LINK_PATH ON)

if(TARGET kernelmill_compiled)
  target_link_libraries(kernelmill_python PRIVATE kernelmill_compiled)
  # The benchmarks time calls through it.
  target_compile_options(kernelmill_python PRIVATE -O1)
else()
  _kernelmill_add_compiled()
  target_link_libraries(kernelmill_python PRIVATE kernelmill::compiled)
  # As the tests build it. A release's -O3 takes longer to compile.
  target_compile_options(kernelmill_compiled_library PRIVATE -O2 -fno-semantic-interposition)
endif()

if(SKBUILD)
  install(TARGETS kernelmill_python LIBRARY DESTINATION kernelmill)
else()
  # This folder then serves as a PYTHONPATH.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/kernelmill)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} kernelmill/*.py)
  foreach(source IN LISTS sources)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
  endforeach()
endif()
