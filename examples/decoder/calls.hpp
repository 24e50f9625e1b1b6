// A list of kernel calls that can be prepared on all cores, run, or recorded.
#pragma once

#include <kernelmill/kernelmill.hpp>
#include <kernelmill/kernels.hpp>
#include <kernelmill/runtime/prepare_all.hpp>

#include <functional>
#include <map>

namespace decoder {

namespace km = kernelmill;

class calls {
public:
    explicit calls(km::device device) : device_(std::move(device)) {}

    /// Calls of one name have the same shapes, so only the first is prepared.
    void add(std::string const& name, km::executable const& kernel, std::vector<km::argument> const& arguments) {
        launches_.emplace_back([=](km::stream queue) { kernel(km::on(queue), arguments); });
        preparations_.try_emplace(name, [=] { kernel.prepare(arguments); });
    }

    /// Of a ready-made kernel.
    template <class Operands, class Options>
    void add(std::string const& name, void (*run)(km::device const&, Operands const&, Options const&),
             km::program (*prepare)(km::device const&, Operands const&, Options const&), Operands const& operands,
             Options options) {
        preparations_.try_emplace(name, [=, device = device_] { prepare(device, operands, options); });
        launches_.emplace_back([=, device = device_](km::stream queue) mutable {
            options.stream = queue;
            run(device, operands, options);
        });
    }

    void add_linear(std::string const& name, km::linear_operands const& operands,
                    km::linear_options const& options = {}) {
        add(name, km::linear, km::prepare_linear, operands, options);
    }

    void operator()(km::stream queue = {}) const {
        for (auto const& launch : launches_) {
            launch(queue);
        }
    }

    static void prepare(std::initializer_list<calls const*> lists) {
        std::vector<std::function<void()>> all;
        for (calls const* const list : lists) {
            for (auto const& [name, preparation] : list->preparations_) {
                all.push_back(preparation);
            }
        }
        km::prepare_all(all);
    }

private:
    km::device device_;
    std::vector<std::function<void(km::stream)>> launches_;
    std::map<std::string, std::function<void()>> preparations_;
};

} // namespace decoder
