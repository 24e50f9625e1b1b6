// A reference to something that can be called, at far less compile time than std::function.
#pragma once

#include <type_traits>

namespace kernelmill::detail {

template <class Signature>
class function_ref;

/// A default one does nothing.
template <class Result, class... Arguments>
class function_ref<Result(Arguments...)> {
public:
    function_ref()
        requires std::is_void_v<Result>
        : call_([](void const* /*object*/, Arguments... /*arguments*/) {}) {}

    template <class Callable>
        requires requires(Callable const& callable, Arguments... arguments) { callable(arguments...); }
    function_ref(Callable const& callable) : object_(static_cast<void const*>(&callable)), call_(call_as<Callable>) {}

    Result operator()(Arguments... arguments) const { return call_(object_, arguments...); }

private:
    template <class Callable>
    static Result call_as(void const* object, Arguments... arguments) {
        return static_cast<Result>((*static_cast<Callable const*>(object))(arguments...));
    }

    void const* object_ = nullptr;
    Result (*call_)(void const*, Arguments...);
};

using callback = function_ref<void()>;

} // namespace kernelmill::detail
