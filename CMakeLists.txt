cmake_minimum_required(VERSION 3.25)
project(kernelmill VERSION 0.1.0 DESCRIPTION "GPU kernels from C++ types, generated at run time" LANGUAGES C CXX)

include(cmake/library.cmake)

if(PROJECT_IS_TOP_LEVEL)
  include(CTest)
  include(cmake/development.cmake)
  if(BUILD_TESTING)
    add_subdirectory(tests)
  endif()
endif()
