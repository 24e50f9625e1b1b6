// Three variants of km::attention, as a change of the score and as masks.
#pragma once

#include <kernelmill/dynamic.hpp>
#include <kernelmill/kernels/attention.hpp>

namespace variants {

namespace km = kernelmill;
using enum km::element_type;

/// ALiBi: a score falls with the key's distance, by a slope for each head.
inline km::dynamic::value alibi(km::attention_place const& at, km::dynamic::value const& score) {
    auto const slope = at.read("slopes", f32, {at.head()});
    return score + km::multiply_add(slope, km::cast(f32, at.key()), -slope * km::cast(f32, at.query()));
}

/// Every query sees the prefix of its sequence, and the keys up to its own.
inline km::dynamic::value prefix(km::attention_place const& at) {
    return at.key() <= at.query() || at.key() < at.read("prefixes", i32, {at.batch()});
}

/// A query sees only the keys of its own document.
inline km::dynamic::value documents(km::attention_place const& at) {
    return at.read("documents", i32, {at.batch(), at.query()}) == at.read("documents", i32, {at.batch(), at.key()});
}

} // namespace variants
