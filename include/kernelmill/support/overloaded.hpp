// Joins lambdas into one visitor.
#pragma once

namespace kernelmill::detail {

template <class... Cases>
struct overloaded : Cases... {
    using Cases::operator()...;
};

template <class... Cases>
overloaded(Cases...) -> overloaded<Cases...>;

} // namespace kernelmill::detail
