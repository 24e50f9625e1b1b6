# What users' builds may call. See docs/installing.md.
cmake_policy(VERSION 3.25...3.31)

# kernelmill_compile_once(NAME [COMPONENT-TARGETS...]): a static library with all of kernelmill that is not a template.
function(kernelmill_compile_once name)
  set(components ${ARGN})
  if(NOT components)
    set(components kernelmill::kernelmill)
  endif()
  get_target_property(headers kernelmill::core INTERFACE_INCLUDE_DIRECTORIES)
  file(GLOB_RECURSE definitions RELATIVE ${headers} ${headers}/kernelmill/*.ipp)
  # A unit for each folder, which is empty if it needs a component that is not there.
  set(needs_LLVM toolchain emulator runtime/emulated)
  set(needs_HIP runtime/hip)
  set(needs_CUDA runtime/cuda)
  string(JOIN "|" optional ${needs_LLVM} ${needs_HIP} ${needs_CUDA})
  list(TRANSFORM definitions REPLACE "^kernelmill/(${optional}|[a-z]+)/.*" "\\1" OUTPUT_VARIABLE folders)
  foreach(file folder IN ZIP_LISTS definitions folders)
    string(APPEND "includes_${folder}" "#include <${file}>\n")
  endforeach()
  list(REMOVE_DUPLICATES folders)
  add_library(${name} STATIC)
  foreach(folder IN LISTS folders)
    set(text "${includes_${folder}}")
    foreach(component IN ITEMS LLVM HIP CUDA)
      if(folder IN_LIST needs_${component})
        set(text "#ifdef KERNELMILL_HAS_${component}\n${text}#endif\n")
      endif()
    endforeach()
    file(CONFIGURE OUTPUT ${name}-units/${folder}.cpp CONTENT "${text}")
    target_sources(${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}-units/${folder}.cpp)
  endforeach()
  target_link_libraries(${name} PUBLIC ${components})
  target_compile_definitions(${name} PUBLIC KERNELMILL_SEPARATE_COMPILATION)
  # -ffast-math would only slow the emulator down: see support/ieee.hpp.
  target_compile_options(${name} PRIVATE -fno-fast-math)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
endfunction()

# kernelmill::compiled, which is built only if something links it.
function(_kernelmill_add_compiled)
  if(NOT TARGET kernelmill::compiled)
    kernelmill_compile_once(kernelmill_compiled_library)
    set_target_properties(kernelmill_compiled_library PROPERTIES EXCLUDE_FROM_ALL ON)
    add_library(kernelmill::compiled ALIAS kernelmill_compiled_library)
  endif()
endfunction()

# kernelmill_add_code_objects(NAME GENERATOR program DIRECTORY path TARGETS gpu...): a target that runs
# `program path emulator:gpu` for each, in place of the entries from before, whenever the program has changed.
function(kernelmill_add_code_objects name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "GENERATOR;DIRECTORY" TARGETS)
  if(NOT given_GENERATOR OR NOT given_DIRECTORY OR NOT given_TARGETS OR given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "write kernelmill_add_code_objects(NAME GENERATOR program DIRECTORY path TARGETS gpu...)")
  endif()
  cmake_path(ABSOLUTE_PATH given_DIRECTORY BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} NORMALIZE)
  set(commands)
  foreach(gpu IN LISTS given_TARGETS)
    list(APPEND commands COMMAND ${given_GENERATOR} ${given_DIRECTORY} emulator:${gpu})
  endforeach()
  # Only entries are removed, as the directory may hold other files.
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}-clear.cmake)
  file(CONFIGURE OUTPUT ${script} @ONLY CONTENT [[
file(GLOB entries [==[@given_DIRECTORY@/*.kernel]==])
file(REMOVE ${entries} [==[@CMAKE_CURRENT_BINARY_DIR@/@name@.stamp]==])
]])
  add_custom_command(
    OUTPUT ${name}.stamp
    COMMAND ${CMAKE_COMMAND} -P ${script} ${commands}
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.stamp
    DEPENDS ${given_GENERATOR} ${script}
    COMMENT "Generating code objects for ${given_TARGETS}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${name}.stamp)
endfunction()
