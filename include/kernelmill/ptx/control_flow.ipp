// Loops, branches, barriers and checks.
#include <kernelmill/ptx/backend.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail::ptx {

KERNELMILL_INLINE value backend::begin_loop(value first, value end, int step) {
    value const counter = fresh(value_type::u32);
    move(counter, first);
    std::string const top = add_label();
    std::string const done = add_label();
    std::string const more = text(fresh(value_type::boolean));
    std::string const test = formatted("\tsetp.lt.u32 {}, {}, {};\n", more, text(counter), text(end));
    blocks_.push_back({.text = formatted("{}\t@!{} bra {};\n{}:\n", test, more, done, top),
                       .closing = formatted("\tadd.u32 {0}, {0}, {1};\n{2}\t@{3} bra {4};\n{5}:\n", text(counter), step,
                                            test, more, top, done)});
    return counter;
}

KERNELMILL_INLINE void backend::begin_branch(value condition) {
    std::string const done = add_label();
    blocks_.push_back({.text = formatted("\t@!{} bra {};\n", text(condition), done), .closing = done + ":\n"});
}

KERNELMILL_INLINE void backend::begin_branch(value condition, bool lanes_differ) {
    begin_branch(condition);
    blocks_.back().lanes_differ = lanes_differ;
}

KERNELMILL_INLINE value backend::elect() {
    value const chosen = fresh(value_type::boolean);
    line("elect.sync _|{}, -1;", text(chosen));
    return chosen;
}

KERNELMILL_INLINE void backend::begin_repeat(bool lanes_differ) {
    std::string const top = add_label();
    blocks_.push_back({.text = top + ":\n", .top = top, .lanes_differ = lanes_differ});
}

KERNELMILL_INLINE void backend::end_repeat(value condition) {
    line("@{} bra {};", text(condition), blocks_.back().top);
    close_block();
}

/// Order is kept in the text only, and the assembler may change it.
KERNELMILL_INLINE void backend::begin_block(bool /*in_order*/) { blocks_.emplace_back(); }
KERNELMILL_INLINE void backend::ordering_point() { line("// ordering point"); }

KERNELMILL_INLINE bool backend::lanes_may_differ(int depth) const {
    return ranges::any_of(std::span{blocks_}.first(depth + 1), &block::lanes_differ);
}

/// Nothing but bar.warp.sync promises that a warp's threads run together again, as aligned instructions need.
KERNELMILL_INLINE void backend::close_block() {
    block const closed = std::move(blocks_.back());
    blocks_.pop_back();
    blocks_.back().text.append(closed.text).append(closed.closing);
    blocks_.back().operation = {};
    if (closed.lanes_differ && !lanes_may_differ(depth())) {
        line("bar.warp.sync -1;");
    }
}

KERNELMILL_INLINE void backend::end_loop() { close_block(); }
KERNELMILL_INLINE void backend::end_branch() { close_block(); }
KERNELMILL_INLINE void backend::end_block() { close_block(); }

/// There are no counters. The fence has earlier accesses take effect, for the workgroup, before later ones.
KERNELMILL_INLINE void backend::wait_for_all() { line("fence.acq_rel.cta;"); }

/// Barrier 0 is for all the threads, producers too. Any barrier orders global accesses among those that meet.
KERNELMILL_INLINE void backend::barrier(barrier_request const& request) {
    ensure(request.work_items > 0, "a barrier needs the number of work-items that meet");
    if (request.copies_left) {
        line("cp.async.wait_group {};", *request.copies_left);
    }
    if (request.for_multiplies) {
        line("fence.proxy.async.shared::cta;");
    }
    line("bar.sync 1, {};", request.work_items);
}

/// Nothing is mapped at address 0. A fault may be reported late, so the thread does not run on.
KERNELMILL_INLINE void backend::check(value failed, std::string_view name) {
    line("// check: {}", escaped_check_name(name));
    // The host is to find its message.
    line("@{} fence.acq_rel.sys;", text(failed));
    if (options_.checks != check_action::memory_fault) {
        line("@{} trap;", text(failed));
        return;
    }
    std::string const nowhere = text(fresh(value_type::u64));
    line("mov.u64 {}, 0;", nowhere);
    line("@{} st.volatile.global.u32 [{}], 0;", text(failed), nowhere);
    line("@{} exit;", text(failed));
}

} // namespace kernelmill::detail::ptx
