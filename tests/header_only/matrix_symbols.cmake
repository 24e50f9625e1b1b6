# Fails unless each matrix pass and emitter is in the object PRODUCT, and none is in the object SUM.
foreach(object IN ITEMS SUM PRODUCT)
  execute_process(COMMAND ${NM} -C ${${object}} OUTPUT_VARIABLE ${object}_symbols COMMAND_ERROR_IS_FATAL ANY)
endforeach()

# A pass's bare name is also a tag in the type of every graph that has passed its place, so look for its body.
foreach(name IN ITEMS lower_contractions::run stage_operands::run lower_multiplies::run emit_matrix_multiply emit_wgmma)
  string(FIND "${SUM_symbols}" ${name} in_sum)
  string(FIND "${PRODUCT_symbols}" ${name} in_product)
  if(NOT in_sum EQUAL -1)
    message(SEND_ERROR "${name} is in the object of a kernel that only adds")
  endif()
  if(in_product EQUAL -1)
    message(SEND_ERROR "${name} is not in the object of a GEMM")
  endif()
endforeach()
