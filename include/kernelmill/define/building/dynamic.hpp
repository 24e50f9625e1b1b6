// The builder of definitions. Users call it for kernels made at run time, and typed definitions expand through it.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/define/schedule.hpp>
#include <kernelmill/define/statement_kind.hpp>
#include <kernelmill/numeric/exact_number.hpp>
#include <kernelmill/support/integer.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace kernelmill {

namespace detail {
class statement_builder;
struct handles;
struct dynamic_operand;
struct dynamic_range;
} // namespace detail

/// Every mistake throws `error` from the call that makes it. What no store uses is left out of the kernel. A handle:
/// copies build the same kernel, from one thread at a time.
class dynamic {
public:
    /// A tensor, a scalar, a variable, or something computed from them. It keeps its builder alive.
    class value {
    public:
        KERNELMILL_INLINE element_type type() const;

    private:
        friend detail::handles;
        value(std::shared_ptr<detail::statement_builder> owner, detail::term_id term)
            : owner_(std::move(owner)), term_(term) {}

        std::shared_ptr<detail::statement_builder> owner_;
        detail::term_id term_;
    };

    /// What `dimension = value` gives.
    struct indexed {
        std::string dimension;
        value place;
    };

    class dimension {
    public:
        std::string const& name() const { return name_; }

        /// For a schedule.
        KERNELMILL_INLINE dimension_value operator=(detail::integer number) const;

        /// For a gather or a scatter.
        KERNELMILL_INLINE indexed operator=(value const& place) const;

    private:
        friend dynamic;
        friend detail::handles;
        explicit dimension(std::string_view name) : name_(name) {}

        std::string name_;
        int block_ = 1;
        int tile_ = 0;
        int step_ = 1;
        std::shared_ptr<detail::dynamic_range const> range_;
    };

    /// A value or a plain number.
    using operand = detail::dynamic_operand;

    /// Adds the statements of a body, when the member that takes it calls it. It keeps a copy of what it is made from,
    /// and compiles in far less time than std::function.
    class body {
    public:
        /// It adds nothing.
        body() : call_(nullptr) {}

        template <class Callable>
            requires requires(Callable const& work) { work(); }
        body(Callable work)
            : held_(static_cast<void const*>(new Callable(std::move(work))), destroy<Callable>), call_(call<Callable>) {
        }

        void operator()() const {
            if (held_) {
                call_(held_.get());
            }
        }

    private:
        template <class Callable>
        static void call(void const* work) {
            (*static_cast<Callable const*>(work))();
        }
        template <class Callable>
        static void destroy(void const* work) {
            delete static_cast<Callable const*>(work);
        }

        std::shared_ptr<void const> held_;
        void (*call_)(void const*);
    };

    KERNELMILL_INLINE explicit dynamic(std::string_view name);
    dynamic(dynamic const&) = default;
    dynamic& operator=(dynamic const&) = default;

    /// Dimensions with equal names are the same dimension.
    KERNELMILL_INLINE static dimension dim(std::string_view name);
    KERNELMILL_INLINE static dimension work_item();

    /// The last dimension is the contiguous one.
    KERNELMILL_INLINE value tensor(std::string_view name, element_type type, std::vector<dimension> const& dimensions);
    KERNELMILL_INLINE value scalar(std::string_view name, element_type type);
    KERNELMILL_INLINE value index(dimension const& along);
    KERNELMILL_INLINE value extent(dimension const& along);

    /// `stored` is repeated along the dimensions that it lacks.
    KERNELMILL_INLINE void store(value const& tensor, operand const& stored);
    KERNELMILL_INLINE void scatter(value const& tensor, operand const& stored, std::vector<indexed> const& places);
    KERNELMILL_INLINE void scatter_add(value const& tensor, operand const& added, std::vector<indexed> const& places);
    /// `target` is a tensor, or a gather of one.
    KERNELMILL_INLINE void atomic_add(value const& target, operand const& added);
    KERNELMILL_INLINE void atomic_min(value const& target, operand const& other);
    KERNELMILL_INLINE void atomic_max(value const& target, operand const& other);

    // The tile language. Each means what the function of its name in <kernelmill/define/typed/statements.hpp> does.

    KERNELMILL_INLINE value variable(std::string_view name, element_type type,
                                     std::vector<dimension> const& dimensions);
    KERNELMILL_INLINE value lds_tile(std::string_view name, element_type type, std::vector<dimension> const& dimensions,
                                     int padding = swizzled_rows);
    KERNELMILL_INLINE value counter(std::string_view name, element_type type = element_type::u32);
    KERNELMILL_INLINE value tile_index(dimension const& along);
    KERNELMILL_INLINE value tile_size(dimension const& along);
    KERNELMILL_INLINE value workgroup_index();

    KERNELMILL_INLINE void for_each_workgroup(std::vector<dimension> const& grid, body const& work);
    KERNELMILL_INLINE void assign(value const& variable, operand const& assigned);
    KERNELMILL_INLINE void for_each(dimension const& tiled, body const& work, int unroll = 1);
    KERNELMILL_INLINE void for_each(dimension const& tiled, body const& work, body const& join, int unroll = 1);
    KERNELMILL_INLINE void for_each(value const& counter, operand const& first, operand const& end, body const& work,
                                    int step = 1, int unroll = 1);
    KERNELMILL_INLINE void with_tile(dimension const& tiled, operand const& tile, body const& work);
    KERNELMILL_INLINE void if_(value const& condition, body const& work, body const& otherwise = {});
    KERNELMILL_INLINE void do_while(body const& work, value const& condition);
    KERNELMILL_INLINE void while_(value const& condition, body const& work);
    KERNELMILL_INLINE void scope(body const& work);
    KERNELMILL_INLINE void block(body const& work);
    KERNELMILL_INLINE void scan(dimension const& along, body const& rule);
    KERNELMILL_INLINE void reduce(dimension const& along, body const& rule);
    KERNELMILL_INLINE void sort(dimension const& along, value const& key, std::vector<value> const& others = {});
    KERNELMILL_INLINE void sort_descending(dimension const& along, value const& key,
                                           std::vector<value> const& others = {});
    KERNELMILL_INLINE void check(std::string_view name, operand const& condition);
    KERNELMILL_INLINE void print(std::string_view name, value const& shown);
    KERNELMILL_INLINE void barrier();
    KERNELMILL_INLINE void wait_all();
    KERNELMILL_INLINE void no_op();

private:
    friend detail::handles;

    std::shared_ptr<detail::statement_builder> builder_;
};

/// The sum over `summed` of the products of `left` and `right`, accumulated in f32 and rounded to `result`.
KERNELMILL_INLINE dynamic::value contract(element_type result, dynamic::value const& left, dynamic::value const& right,
                                          dynamic::dimension const& summed);

// These mean what the typed functions of their names do.
KERNELMILL_INLINE dynamic::dimension blocks(detail::integer size, dynamic::dimension const& along);
KERNELMILL_INLINE dynamic::dimension tiles(detail::integer size, dynamic::dimension const& along);
KERNELMILL_INLINE dynamic::dimension tiles(dynamic::dimension const& along, dynamic::operand const& first,
                                           dynamic::operand const& end);
KERNELMILL_INLINE dynamic::dimension tiles(dynamic::dimension const& along, dynamic::operand const& end);
KERNELMILL_INLINE dynamic::dimension backwards(dynamic::dimension const& tiled);
KERNELMILL_INLINE dynamic::value earlier(dynamic::value const& variable);
KERNELMILL_INLINE dynamic::value part(dynamic::dimension const& along, dynamic::value const& start,
                                      dynamic::value const& length);
KERNELMILL_INLINE dynamic::value cast(element_type result, dynamic::value const& operand);
KERNELMILL_INLINE dynamic::value saturating_cast(element_type result, dynamic::value const& operand);
KERNELMILL_INLINE dynamic::value reinterpret(element_type result, dynamic::value const& operand);
KERNELMILL_INLINE dynamic::value gather(dynamic::value const& source, std::vector<dynamic::indexed> const& places);
KERNELMILL_INLINE dynamic::value stride(dynamic::value const& tensor, dynamic::dimension const& along);

namespace detail {

/// A value or, without one, a number.
struct dynamic_operand {
    std::optional<dynamic::value> value;
    exact_number number;

    dynamic_operand() = default;
    dynamic_operand(dynamic::value given) : value(std::move(given)) {}
    dynamic_operand(plain_number auto const& given) : number(given) {}
};

struct dynamic_range {
    std::optional<dynamic_operand> first;
    dynamic_operand end;
};

using dynamic_operands = bounded_vector<dynamic_operand, 3>;

/// At least one operand is a value.
KERNELMILL_INLINE dynamic::value apply_dynamic(function which, dynamic_operands const& operands);

KERNELMILL_INLINE dynamic::value reduce_dynamic(function which, dynamic::value const& operand,
                                                dynamic::dimension const& along);

KERNELMILL_INLINE dynamic copy_with_pass(dynamic const& builder, std::shared_ptr<attached_pass const> added);

/// Throws if nothing is stored. Tensors and scalars are in the order of their declarations, and dimensions in the order
/// in which those tensors name them.
KERNELMILL_INLINE definition definition_of(dynamic const& builder);

} // namespace detail

} // namespace kernelmill
