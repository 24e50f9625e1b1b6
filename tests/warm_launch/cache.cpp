// Code that is generated once for many kernels, threads and processes; and launches that are filled in once.
#include "counting_driver.hpp"
#include "devices.hpp"
#include "scratch.hpp"

#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/runtime/caches/shared_code.hpp>
#include <kernelmill/runtime/compile.hpp>
#include <kernelmill/runtime/disk_cache.hpp>
#include <kernelmill/support/version.hpp>

#include <latch>
#include <thread>

namespace km = kernelmill;
namespace fs = std::filesystem;
using doctest::Contains;
using km::test::scratch;
using enum km::element_type;

namespace {

/// y = gain x + offset, where only the offset is part of the definition.
km::dynamic shift_by(double offset, bool squares_gain = false) {
    km::dynamic kernel("shift");
    auto const i = km::dynamic::dim("i");
    auto const gain = kernel.scalar("gain", f32);
    kernel.store(kernel.tensor("y", f32, {i}),
                 (squares_gain ? gain * gain : gain) * kernel.tensor("x", f32, {i}) + offset);
    return kernel;
}

/// Whether the code came from a cache. On a device that runs it, the result is checked.
bool is_cached(km::device const& device, double offset, km::schedule const& wanted = {}) {
    auto const x = device.upload(std::vector{1.0F, 2.0F});
    auto y = device.upload(std::vector{0.0F, 0.0F});
    km::executable const run = km::compile(shift_by(offset), device, wanted);
    run({{"x", km::view(x, {2})}, {"y", km::view(y, {2})}, {"gain", 10}});
    if (device.name() != "counter") {
        CHECK(device.download(y) == std::vector{static_cast<float>(10 + offset), static_cast<float>(20 + offset)});
    }
    return run.statistics().cached == 1;
}

km::device idle_device(std::string const& assembler = "first") {
    auto const driver = std::make_shared<km::test::counting_driver>(km::target::gfx942);
    driver->version = assembler;
    return km::device(driver);
}

km::device with_cache(km::device const& device, scratch const& place, std::uint64_t most_bytes = 1U << 20U) {
    km::use_disk_cache(device, place.path(), most_bytes);
    return device;
}

std::string only_file(scratch const& place) {
    REQUIRE(place.file_count() == 1);
    return fs::directory_iterator(place.path())->path().filename();
}

} // namespace

TEST_CASE("the version in the cache's keys is the project's") { CHECK(km::detail::library_version == PROJECT_VERSION); }

TEST_CASE("kernels share code only if their definitions and schedules are equal") {
    for (km::device const& device : km::test::fresh_devices()) {
        CHECK_FALSE(is_cached(device, 1));
        CHECK(is_cached(device, 1));
        CHECK_FALSE(is_cached(device, 2));
        CHECK_FALSE(is_cached(device, 1, km::schedule{}.options({.stores = km::cache_policy::streaming})));
        CHECK(is_cached(device, 1));
    }
}

TEST_CASE("16 threads that each compile the kernel generate it once") {
    km::device const device = idle_device();
    std::latch ready(16);
    std::atomic<int> generated = 0;
    {
        std::vector<std::jthread> threads(16);
        for (std::jthread& thread : threads) {
            thread = std::jthread([&] {
                ready.arrive_and_wait();
                generated += is_cached(device, 1) ? 0 : 1;
            });
        }
    }
    CHECK(generated == 1);
}

TEST_CASE("the cache in memory drops what was asked for longest ago") {
    km::test::counting_driver const user(km::target::sm_90);
    auto const ask = [&](km::detail::shared_code& cache, double offset) {
        km::detail::definition const source = km::detail::definition_of(shift_by(offset));
        auto const key = km::detail::choose_code(source, outline_of(source), km::target::sm_90, {});
        return cache.find_or_generate(source, key, km::detail::generate_program<>, user);
    };
    km::detail::shared_code none(0);
    std::size_t const text_bytes = ask(none, 1).found->code.text().size();
    CHECK_FALSE(ask(none, 1).was_cached);

    km::detail::shared_code few(6 * text_bytes);
    ask(few, 1);
    for (int offset = 2; offset < 9; ++offset) {
        CHECK_FALSE(ask(few, offset).was_cached);
        CHECK(ask(few, 1).was_cached);
    }
    CHECK_FALSE(ask(few, 2).was_cached);
}

TEST_CASE_FIXTURE(scratch, "code from the disk runs, and is that of its own target") {
    for (bool const second_run : {false, true}) {
        for (km::device const& device : km::test::fresh_devices()) {
            CHECK(is_cached(with_cache(device, *this), 1) == (second_run && !km::test::is_nvidia(device)));
        }
    }
    write("file", "");
    CHECK_THROWS_WITH_AS(km::use_disk_cache(idle_device(), path("file")), Contains("cannot make the cache's directory"),
                         km::error);
}

TEST_CASE_FIXTURE(scratch, "no entry on disk outlasts a change of the generator") {
    // For the same definition, it makes the code of another.
    km::detail::program_generator const faulty = [](km::detail::definition const& /*source*/, km::target gpu,
                                                    km::detail::code_key const& key, km::detail::pass_observer const&) {
        return km::detail::generate_program(km::detail::definition_of(shift_by(7)), gpu, key);
    };
    for (std::string const& name : km::test::device_names()) {
        km::device const before = with_cache(km::open_device(name), *this);
        auto const x = before.upload(std::vector{1.0F, 2.0F});
        auto y = before.allocate<float>(2);
        km::executable(km::detail::definition_of(shift_by(1)), faulty, before,
                       {})({{"x", km::view(x, {2})}, {"y", km::view(y, {2})}, {"gain", 10}});
        CHECK(before.download(y) == std::vector{17.0F, 27.0F});
        CHECK_FALSE(is_cached(with_cache(km::open_device(name), *this), 1));
    }
}

TEST_CASE_FIXTURE(scratch, "another assembler's entry is made again, and a program that has none takes any") {
    CHECK_FALSE(is_cached(with_cache(idle_device("first"), *this), 1));
    CHECK(is_cached(with_cache(idle_device(""), *this), 1));
    CHECK_FALSE(is_cached(with_cache(idle_device("second"), *this), 1));
    CHECK(is_cached(with_cache(idle_device("second"), *this), 1));
    CHECK(read(only_file(*this)).ends_with("second"));
}

TEST_CASE_FIXTURE(scratch, "few misses in a large cache read its directory, yet it keeps to its limit") {
    std::uint64_t const limit = 8U << 20U;
    std::string const old = "0123456789abcdef.kernel";
    auto const plant = [&] {
        write(old, "");
        fs::resize_file(path(old), limit);
        fs::last_write_time(path(old), fs::last_write_time(path(old)) - std::chrono::hours(1));
    };
    // A trim shows by taking the old entry. One follows about every 64 KiB, and an entry has about 10 KiB.
    int trims = 0;
    int const misses = 64;
    km::device const device = with_cache(idle_device(), *this, limit);
    for (int offset = 1; offset <= misses; ++offset) {
        plant();
        CHECK_FALSE(is_cached(device, offset));
        trims += fs::exists(path(old)) ? 0 : 1;
    }
    CHECK(trims > 0);
    CHECK(trims < misses / 2);
}

TEST_CASE_FIXTURE(scratch, "a damaged entry, or another kernel's, is generated again and mended") {
    is_cached(with_cache(idle_device(), *this), 2);
    std::string const other = read(only_file(*this));
    fs::remove(path(only_file(*this)));
    is_cached(with_cache(idle_device(), *this), 1);
    std::string const name = only_file(*this);
    std::string const whole = read(name);
    CHECK(whole.starts_with("kernelmill-cache 2\n"));

    std::vector<std::string> damaged{"", other, whole.substr(0, 20), whole.substr(0, whole.size() - 1), whole + 'x'};
    for (std::size_t const at : {std::size_t{17}, std::size_t{25}, std::size_t{40}, whole.size() / 2}) {
        damaged.emplace_back(whole)[at] ^= 3;
    }
    for (std::string const& contents : damaged) {
        write(name, contents);
        CHECK_FALSE(is_cached(with_cache(idle_device(), *this), 1));
        CHECK((read(name) == whole));
    }
}

TEST_CASE_FIXTURE(scratch, "past its limit, the disk cache drops what was used longest ago, and only its own files") {
    is_cached(with_cache(idle_device(), *this), 1);
    std::uint64_t const limit = read(only_file(*this)).size() * 5 / 2;
    write("notes.kernel", std::string(2 * limit, 'x'));
    auto const next_day_has = [&](double offset) {
        for (fs::directory_entry const& file : fs::directory_iterator(path())) {
            fs::last_write_time(file, file.last_write_time() - std::chrono::hours(24));
        }
        return is_cached(with_cache(idle_device(), *this, limit), offset);
    };
    CHECK_FALSE(next_day_has(2));
    CHECK(next_day_has(1));
    CHECK_FALSE(next_day_has(3));
    CHECK(file_count() == 3);
    CHECK(next_day_has(1));
    CHECK_FALSE(next_day_has(2));
    CHECK(read("notes.kernel").size() == 2 * limit);
}

TEST_CASE_FIXTURE(scratch, "a process that is killed while it writes the cache loses nothing") {
    is_cached(with_cache(idle_device(), *this), 1);
    for (rlim_t const bytes : {0, 30, 1000}) {
        CHECK(km::test::is_killed_writing(bytes, [&] { is_cached(with_cache(idle_device(), *this), 2); }));
    }
    CHECK(is_cached(with_cache(idle_device(), *this), 1));
    CHECK(file_count() == 4);

    // What the killed ones left goes with the next entry, once it is too old to have a writer.
    for (fs::directory_entry const& file : fs::directory_iterator(path())) {
        fs::last_write_time(file, file.last_write_time() - std::chrono::hours(1));
    }
    CHECK_FALSE(is_cached(with_cache(idle_device(), *this), 2));
    CHECK(file_count() == 2);
}

TEST_CASE_FIXTURE(scratch, "processes that fill one cache at once leave whole entries") {
    std::array<pid_t, 4> writers{};
    for (pid_t& writer : writers) {
        writer = km::test::start_process([&] {
            for (int offset = 1; offset <= 5; ++offset) {
                is_cached(with_cache(idle_device(), *this), offset);
            }
        });
    }
    for (pid_t const writer : writers) {
        CHECK(km::test::status_of_process(writer) == 0);
    }
    CHECK(file_count() == 5);
    for (int offset = 1; offset <= 5; ++offset) {
        CHECK(is_cached(with_cache(idle_device(), *this), offset));
    }
}

TEST_CASE("a call of a known shape has its own addresses, alignment and scalars, and is checked") {
    for (km::device const& device : km::test::devices()) {
        for (bool const squares_gain : {false, true}) {
            km::executable const run = km::compile(shift_by(1, squares_gain), device);
            std::vector<float> expected(2048, 2);
            auto memory = device.upload(expected);
            auto const call = [&](int from, int to, int count, int gain) {
                run({{"x", km::view(memory.data() + from, {count})},
                     {"y", km::view(memory.data() + to, {count})},
                     {"gain", gain}});
                for (int at = 0; at < count; ++at) {
                    expected[to + at] = static_cast<float>(squares_gain ? gain * gain : gain) * expected[from + at] + 1;
                }
            };
            call(0, 128, 128, 2);
            call(128, 256, 128, 3);
            call(257, 513, 128, 4);
            CHECK_THROWS_WITH_AS(call(0, 64, 128, 5), Contains("overlaps"), km::error);
            // More shapes than are remembered, each several times.
            for (int turn = 0; turn < 80; ++turn) {
                call(64 * (turn % 7), 1024 + 64 * (turn % 13), 4 + turn / 2 % 20, turn);
            }
            CHECK(device.download(memory) == expected);
        }
    }
}
