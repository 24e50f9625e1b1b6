// Passes of the user's own: where they run, and what they can see and change of a kernel's graph.
#pragma once

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/define/typed/kernel.hpp>
#include <kernelmill/graph/hooks.hpp>

#include <functional>
#include <vector>

namespace kernelmill {

/// These two are handles, good for the pass that they were given to. docs/passes.md lists their kinds.
struct graph_operation {
    std::uint32_t id = 0;
    std::string_view kind;

    bool operator==(graph_operation const&) const = default;
};

struct graph_coordinate {
    std::uint32_t id = 0;
    std::string_view kind;
    /// Of a tensor or a dimension; what an index means; else empty.
    std::string_view name;

    bool operator==(graph_coordinate const&) const = default;
};

struct graph_access {
    graph_operation by;
    graph_coordinate of;
    bool reads = false;
    bool writes = false;
};

/// What an edit makes illegal throws `error`, at once or when the pass ends.
class graph_editor {
public:
    /// Not for users.
    graph_editor(detail::kernel_graph& data, pass_stage stage) : data_(data), stage_(stage) {}

    /// All of them in order, each before its body.
    KERNELMILL_INLINE std::vector<graph_operation> operations() const;
    /// Those that stand directly in it.
    KERNELMILL_INLINE std::vector<graph_operation> body(graph_operation nesting) const;

    /// Every access, in order; those of one operation and its body; those to one coordinate, or to a window on it.
    KERNELMILL_INLINE std::vector<graph_access> trace() const;
    KERNELMILL_INLINE std::vector<graph_access> trace(graph_operation within) const;
    KERNELMILL_INLINE std::vector<graph_access> trace(graph_coordinate of) const;

    /// All that it is a view of or is computed from, down to the indices of the work-item, the workgroup and the loops.
    KERNELMILL_INLINE std::vector<graph_coordinate> sources(graph_coordinate of) const;
    /// In order: the operations that write what it reads or binds an index that it uses, theirs, and so on.
    KERNELMILL_INLINE std::vector<graph_operation> dependencies(graph_operation of) const;
    /// The names of the tensors and scalars that it needs, and of the extents, as in "extent(m)".
    KERNELMILL_INLINE std::vector<std::string> arguments(graph_operation of) const;

    KERNELMILL_INLINE void move_before(graph_operation moved, graph_operation next);
    KERNELMILL_INLINE void remove(graph_operation removed);
    /// `kind` is "barrier", "wait_all" or "no_op".
    KERNELMILL_INLINE graph_operation insert_before(graph_operation next, std::string_view kind);
    /// Of a "for_loop", in the tiled graph.
    KERNELMILL_INLINE void unroll(graph_operation loop, int factor);

private:
    detail::kernel_graph& data_;
    pass_stage stage_;
};

/// It runs once for each kernel that is generated, on the thread that generates it.
struct user_pass {
    std::string name;
    pass_stage stage = pass_stage::tiled;
    std::function<void(graph_editor&)> run;
};

namespace detail {

KERNELMILL_INLINE std::shared_ptr<attached_pass const> attach(user_pass const& added);

namespace typed {

template <class Kernel>
struct extended : Kernel {
    using kinds = definition_kinds;

    definition expand(std::initializer_list<chosen_type> types = {}) const {
        definition whole = Kernel::expand(types);
        whole.passes.push_back(added);
        return whole;
    }

    std::shared_ptr<attached_pass const> added;
};

template <class Kernel>
inline constexpr bool is_kernel<extended<Kernel>> = true;

} // namespace typed
} // namespace detail

/// The same kernel, with one more pass after those that it has at that stage.
template <class Kernel>
    requires detail::typed::is_kernel<Kernel>
auto with_pass(Kernel const& kernel, user_pass const& added) {
    return detail::typed::extended<Kernel>{kernel, detail::attach(added)};
}

/// A builder of its own, with what `kernel` holds so far.
KERNELMILL_INLINE dynamic with_pass(dynamic const& kernel, user_pass const& added);

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/generate/user_pass.ipp>
#endif
