// The decoder's own kernels.
#pragma once

#include <kernelmill/kernels.hpp>

namespace decoder::kernels {

namespace km = kernelmill;
using enum km::element_type;
using value = km::dynamic::value;

inline km::dynamic::dimension const row = km::dynamic::dim("row");
inline km::dynamic::dimension const n = km::dynamic::dim("n");

inline constexpr int page_size = 16;

/// An RMSNorm over each `count` elements, which lie along `over`.
inline value normalized(km::dynamic& kernel, value const& own, km::dynamic::dimension const& over, int count) {
    value const mean = km::sum(own * own, over) * (1.0 / count);
    return own * km::rsqrt(mean + kernel.scalar("epsilon", f32)) * kernel.tensor("gains", f32, {n});
}

/// Starts the residual with the tokens' embeddings, or adds to it, and normalises it for the next product.
inline km::dynamic update_residual(bool embeds, int width) {
    km::dynamic kernel(embeds ? "embed" : "add_and_normalize");
    auto const word = km::dynamic::dim("word");
    value const residual = kernel.tensor("residual", f32, {row, n});
    value const updated = embeds ? km::cast(f32, km::gather(kernel.tensor("embedding", bf16, {word, n}),
                                                            {word = kernel.tensor("tokens", i32, {row})}))
                                 : residual + km::cast(f32, kernel.tensor("added", bf16, {row, n}));
    kernel.store(residual, updated);
    kernel.store(kernel.tensor("x", bf16, {row, n}), km::cast(bf16, normalized(kernel, updated, n, width)));
    return kernel;
}

/// An epilogue for the product that gives queries, keys and values: the heads' norms, the rotary embedding, and the
/// write to the cache.
inline void rotate_and_cache(km::dynamic& kernel, value const& sums, km::linear_epilogue::constants const& given) {
    auto const [queries, keys, depth, has_norms] = given;
    value const own = has_norms == 0 ? sums
                                     : km::select(kernel.index(n) < queries + keys,
                                                  normalized(kernel, sums, km::blocks(depth, n), depth), sums);
    // Neighbours turn together. The first one's frequency is negative, and those of the values are 0.
    value const partner = km::sum(own, km::blocks(2, n)) - own;
    value const angle = km::cast(f32, kernel.tensor("positions", i32, {row})) * kernel.tensor("frequencies", f32, {n});
    value const turned = km::cast(bf16, own * km::cos(angle) + partner * km::sin(angle));
    kernel.store(kernel.tensor("qkv", bf16, {row, n}), turned);
    // The queries' columns are out of the cache's range, and so are dropped.
    auto const slot = km::dynamic::dim("slot");
    auto const column = km::dynamic::dim("column");
    kernel.scatter(kernel.tensor("cache", bf16, {slot, column}), turned,
                   {slot = kernel.tensor("slots", i32, {row}), column = kernel.index(n) - queries});
}

/// The same in a kernel of its own.
inline km::dynamic rotate_and_cache_apart(km::linear_epilogue::constants const& given) {
    km::dynamic kernel("rotate_and_cache");
    rotate_and_cache(kernel, km::cast(f32, kernel.tensor("projected", bf16, {row, n})), given);
    return kernel;
}

inline km::dynamic pick_rows() {
    km::dynamic kernel("pick_rows");
    auto const source = km::dynamic::dim("source");
    kernel.store(kernel.tensor("picked", bf16, {row, n}),
                 km::gather(kernel.tensor("x", bf16, {source, n}), {source = kernel.tensor("picks", i32, {row})}));
    return kernel;
}

/// Appends each sequence's new token, and says where the next pass puts it, so that no step needs the host.
inline km::dynamic advance() {
    km::dynamic kernel("advance");
    auto const page = km::dynamic::dim("page");
    auto const position = km::dynamic::dim("position");
    value const lengths = kernel.tensor("lengths", i32, {row});
    value const seeds = kernel.tensor("seeds", u64, {row});
    value const own_page = km::gather(kernel.tensor("pages", i32, {row, page}), {page = lengths / page_size});
    kernel.scatter(kernel.tensor("history", i32, {row, position}), kernel.tensor("tokens", i32, {row}),
                   {position = lengths});
    kernel.store(kernel.tensor("positions", i32, {row}), lengths);
    kernel.store(kernel.tensor("slots", i32, {row}), own_page * page_size + lengths % page_size);
    kernel.store(lengths, lengths + 1);
    kernel.store(seeds, seeds + 1);
    return kernel;
}

} // namespace decoder::kernels
