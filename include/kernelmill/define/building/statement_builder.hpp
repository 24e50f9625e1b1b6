// Builds what a definition does with its terms: stores or, in a tile program, statements. It checks each as it comes.
#pragma once

#include <kernelmill/define/building/value_builder.hpp>
#include <kernelmill/support/callback.hpp>

#include <optional>

namespace kernelmill::detail {

/// A call that throws leaves it as it was.
class statement_builder {
public:
    explicit statement_builder(std::string_view name) : values(name) {}

    value_builder values;

    /// A store, a scatter or an assignment.
    KERNELMILL_INLINE void write(term_id target, term_or_number value, update how = update::replace);

    /// `tiles` has the size that is fixed for each dimension, or 0.
    KERNELMILL_INLINE void grid(value_builder::names const& dimensions, std::span<int const> tiles, callback body);

    /// `made` has no statements yet. The callbacks add them, by further calls.
    KERNELMILL_INLINE void add(statement made, callback body = {}, callback otherwise = {});

    KERNELMILL_INLINE definition finish() const;
    /// The same for a kernel with no grid. A header-only unit that calls only this compiles no check of tile programs.
    KERNELMILL_INLINE definition finish_tensor_level() const;

private:
    KERNELMILL_INLINE lean_vector<statement> collect(statement const& around, callback body, bool is_rule = false);
    KERNELMILL_INLINE void store(term_id target, term_id value, update how);
    KERNELMILL_INLINE void check_update(term_id target, update how) const;
    KERNELMILL_INLINE void complete_collective(statement& made) const;
    KERNELMILL_INLINE void check_reads(statement const& made) const;
    KERNELMILL_INLINE void check_heading(statement const& made) const;
    KERNELMILL_INLINE void check_divergence(statement const& made) const;
    KERNELMILL_INLINE void check_rule(statement const& loop) const;
    KERNELMILL_INLINE bool is_counter(term_id term) const;

    struct open_body {
        /// What the statement around it binds, if anything.
        int dimension = -1;
        term_id counter;
        bool is_rule = false;
        lean_vector<statement> statements;
    };

    lean_vector<store_declaration> stores_;
    dimension_list grid_;
    /// By dimension.
    std::array<int, most_dimensions> fixed_tiles_{};
    /// Outermost first.
    lean_vector<open_body> open_;
    std::optional<lean_vector<statement>> program_;
    std::size_t statements_ = 0;
};

/// The trips of a counted loop whose bounds are constants.
KERNELMILL_INLINE std::optional<std::int64_t> constant_trips(definition const& source, statement const& loop);

} // namespace kernelmill::detail
