# Fails unless the object PRODUCT has each pass and emitter below, and the object SUM has none; and unless NVIDIA_ONLY and
# ONE_TARGET have no AMD back end.
foreach(object IN ITEMS SUM PRODUCT NVIDIA_ONLY ONE_TARGET)
  execute_process(COMMAND ${NM} -C ${${object}} OUTPUT_VARIABLE ${object}_symbols COMMAND_ERROR_IS_FATAL ANY)
endforeach()

function(expect name present absent)
  string(FIND "${${present}_symbols}" "${name}" found)
  if(found EQUAL -1)
    message(SEND_ERROR "${name} is not in the object ${present}")
  endif()
  string(FIND "${${absent}_symbols}" "${name}" found)
  if(NOT found EQUAL -1)
    message(SEND_ERROR "${name} is in the object ${absent}")
  endif()
endfunction()

# A pass's bare name is also a tag in the type of every graph that has passed its place, so look for its body.
foreach(name IN ITEMS lower_contractions::apply stage_operands::apply lower_multiplies::operator emit_matrix_multiply
                      emit_wgmma f32_math::exp f32_math::divide f64_math::exp f64_math::divide
                      "expression_emitter::operator()(kernelmill::detail::ex::reciprocal)"
                      "expression_writer::operator()(kernelmill::detail::ex::reciprocal)"
                      "expression_emitter::operator()(kernelmill::detail::ex::exp2)"
                      "expression_writer::operator()(kernelmill::detail::ex::exp2)")
  expect("${name}" PRODUCT SUM)
endforeach()
expect("amdgpu::" SUM NVIDIA_ONLY)
expect("amdgpu::" SUM ONE_TARGET)
