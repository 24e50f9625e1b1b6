// Plain data as bytes, member by member, so that a new member is never left out of a key or a stored program.
// Only .ipp files include it.
#pragma once

#include <kernelmill/define/definition.hpp>

#include <boost/pfr/core.hpp>

#include <memory>
#include <string>

namespace kernelmill::detail {

template <class T>
inline constexpr bool is_kind_tag = false;
template <class... Kinds>
inline constexpr bool is_kind_tag<kind_tag<Kinds...>> = true;

template <class T>
concept recorded_whole = std::is_arithmetic_v<T> || std::is_enum_v<T> || is_kind_tag<T>;

template <class T>
concept recorded_list = requires(T const& list) {
    list.size();
    list.begin();
};

template <class T>
void add_to_record(std::string& record, T const& value) {
    auto const add = [&](auto const& part) { add_to_record(record, part); };
    if constexpr (recorded_whole<T>) {
        record.append(reinterpret_cast<char const*>(&value), sizeof(value));
    } else if constexpr (recorded_list<T>) {
        add(static_cast<std::uint64_t>(value.size()));
        if constexpr (std::same_as<T, std::string>) {
            record += value;
        } else {
            for (auto const& item : value) {
                add(item);
            }
        }
    } else if constexpr (requires { value.address(); }) {
        add(value.index());
        visit_any<void>(value, add);
    } else if constexpr (std::same_as<T, std::shared_ptr<attached_pass const>>) {
        fail_internally("a user's pass cannot be recorded");
    } else if constexpr (requires { value.use_count(); }) {
        add(value != nullptr);
        if (value != nullptr) {
            add(*value);
        }
    } else {
        boost::pfr::for_each_field(value, add);
    }
}

} // namespace kernelmill::detail
