// Random typed trees through km::dynamic on each device, against the plain reference.
#include "devices.hpp"
#include "twin_kernel.hpp"

#ifdef KERNELMILL_HAS_LLVM
#include "amdgpu/tools.hpp"
#endif

#include <map>
#include <set>

using namespace kernelmill;

namespace {

/// What the trees so far have held.
struct coverage {
    int trees = 0;
    std::set<std::pair<test::function, element_type>> functions;
    std::set<std::tuple<test::conversion, element_type, element_type>> conversions;
};

/// As many trees as one kernel has tensors for. Its inputs have three types, and conversions reach the others.
class forest {
public:
    forest(std::uint64_t seed, coverage& seen) : random_(seed), seen_(seen) {
        for (element_type& type : palette_) {
            type = test::pick(test::all_types, random_);
        }
        while (kernel.free_tensors() > 0) {
            // Half of the trees mix all origins. The others stop early, so that whole trees are uniform.
            latest_ = one_in(2) ? test::origin::per_lane : static_cast<test::origin>(1 + random_() % 4);
            kernel.store(draw_operation(test::pick(palette_, random_), 1 + static_cast<int>(random_() % 3), true));
            ++seen_.trees;
        }
    }

    test::twin_kernel kernel{2, 70};

private:
    using node = test::twin_kernel::node;

    bool one_in(int chances) { return random_() % chances == 0; }
    bool is_in_palette(element_type type) const { return std::ranges::count(palette_, type) != 0; }
    /// One is kept for the root.
    bool has_spare_tensor() const { return kernel.free_tensors() > 1; }

    node fresh_input(test::origin from, element_type type) {
        std::vector<u64> bits(kernel.size_of(from));
        std::ranges::generate(bits, [&] { return test::draw_bits(type, random_); });
        return kernel.input(from, type, bits);
    }

    node draw_input(element_type type) {
        auto from = one_in(2) ? latest_ : static_cast<test::origin>(1 + random_() % static_cast<int>(latest_));
        // To save tensors, a type has only one of the two uniform origins.
        if (from == test::origin::single || from == test::origin::per_row) {
            from = (static_cast<int>(type) + static_cast<int>(palette_[0])) % 2 == 0 ? test::origin::single
                                                                                     : test::origin::per_row;
        }
        if (from != test::origin::scalar && !is_in_palette(type)) {
            element_type const source = test::pick(palette_, random_);
            return converted({test::conversion::plain, source, type}, draw_input(source));
        }
        std::size_t const wanted =
            is_in_palette(type) && (from == test::origin::per_lane || from == test::origin::scalar) ? 2 : 1;
        if (from != test::origin::scalar && !has_spare_tensor() && inputs_[{from, type}].empty()) {
            from = test::origin::scalar;
        }
        std::vector<node>& known = inputs_[{from, type}];
        if (known.empty() || (known.size() < wanted && has_spare_tensor())) {
            return known.emplace_back(fresh_input(from, type));
        }
        return test::pick(known, random_);
    }

    node converted(test::typed_conversion how, node operand) {
        seen_.conversions.emplace(how.how, how.from, how.to);
        return kernel.convert(how, operand);
    }

    /// A root may give any type.
    node draw_conversion(element_type type, int depth, bool is_root) {
        for (;;) {
            test::typed_conversion const how = test::pick(test::all_conversions(), random_);
            if ((is_root ? how.from : how.to) == type) {
                return converted(how, draw(how.from, depth - 1));
            }
        }
    }

    test::typed_function draw_function(element_type type, bool is_root) {
        for (;;) {
            test::typed_function const drawn = test::pick(test::all_functions(), random_);
            if ((drawn.result_type() == type || (is_root && drawn.shared == type)) &&
                (is_in_palette(drawn.shared) || drawn.shared == type || one_in(4))) {
                return drawn;
            }
        }
    }

    node draw_operation(element_type type, int depth, bool is_root) {
        if (one_in(4)) {
            return draw_conversion(type, depth, is_root);
        }
        test::typed_function const applied = draw_function(type, is_root);
        std::vector<element_type> const types = applied.operand_types();
        std::size_t const deepest = random_() % types.size();
        std::vector<node> operands(types.size());
        for (std::size_t at = 0; at < types.size(); ++at) {
            operands[at] = at == deepest ? draw(types[at], depth - 1)
                           : one_in(3)   ? fresh_input(test::origin::constant, types[at])
                                         : draw(types[at], static_cast<int>(random_() % depth));
        }
        if (test::is_approximate(applied.which, applied.shared) && !is_root && !has_spare_tensor()) {
            test::typed_function const exact{types.size() == 1 ? test::function::negate : test::function::subtract,
                                             type};
            return kernel.apply(exact, operands);
        }
        seen_.functions.emplace(applied.which, applied.shared);
        return made_[applied.result_type()].emplace_back(kernel.apply(applied, operands));
    }

    /// Now and then it is a part of an earlier tree.
    node draw(element_type type, int depth) {
        if (!made_[type].empty() && one_in(12)) {
            return test::pick(made_[type], random_);
        }
        return depth == 0 ? draw_input(type) : draw_operation(type, depth, false);
    }

    std::mt19937_64 random_;
    coverage& seen_;
    std::array<element_type, 3> palette_{};
    test::origin latest_{};
    std::map<std::pair<test::origin, element_type>, std::vector<node>> inputs_;
    std::map<element_type, std::vector<node>> made_;
};

} // namespace

TEST_CASE("5,000 random typed trees match plain C++") {
    std::vector<device> const devices = test::every_device();
    coverage seen;
    auto const wants_more = [&] {
        bool const lacks_some = seen.conversions.size() < test::all_conversions().size();
        return seen.trees < (test::is_long_run() ? 50'000 : lacks_some ? 10'000 : 5000);
    };
    for (std::uint64_t seed = 0; wants_more(); ++seed) {
        CAPTURE(seed);
        forest const drawn(seed, seen);
        if (!devices.empty()) {
            device const& where = devices[seed % devices.size()];
            CAPTURE(where.name());
            test::twin_kernel::verdict verdict;
            CHECK_NOTHROW(verdict = drawn.kernel.run_on(where));
            CHECK(verdict.fault == "");
            CHECK(verdict.unspecified <= verdict.compared / 2);
        }
    }
    CHECK(seen.functions.size() == test::all_functions().size());
    CHECK(seen.conversions.size() == test::all_conversions().size());
}

TEST_CASE("ptxas takes random typed trees") {
#ifdef KERNELMILL_HAS_LLVM
    test::workbench const bench;
    std::string const ptxas = R"(PATH="$CUDA_PATH/bin:$PATH:/usr/local/cuda/bin" ptxas)";
    if (!bench.run(ptxas + " --version").succeeded) {
        test::skip("ptxas was not found");
        return;
    }
    coverage seen;
    for (std::uint64_t seed = 0; seen.trees < (test::is_long_run() ? 5000 : 400); ++seed) {
        bench.write("kernel.ptx", forest(seed, seen).kernel.text_for(target::sm_90));
        test::tool_result const verdict = bench.run(ptxas + " -arch=sm_90a -O1 --warning-as-error kernel.ptx");
        CHECK_MESSAGE(verdict.succeeded, "seed ", seed, ": ", verdict.output);
    }
#else
    test::skip("built without LLVM, which the helper that runs other programs needs");
#endif
}
