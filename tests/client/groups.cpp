// kernelmill-gemm --grouped_gemm, typed and as hipBLASLt logs it.
#include "devices.hpp"
#include "shell.hpp"

#include <fmt/format.h>

namespace km = kernelmill;
using doctest::Contains;
using km::test::shell;
using nlohmann::json;

namespace {

doctest::String text_of(json const& value) { return value.dump().c_str(); }

std::string logged_group(int n) {
    return fmt::format(" -m 40 -n {} -k 64 --lda 64 --ldb 64 --ldc 40 --ldd 40 --stride_a 0 --stride_b 0 --stride_c 0 "
                       "--stride_d 0",
                       n);
}

std::string logged(std::string const& groups) {
    return "hipblaslt-bench --api_method cpp --grouped_gemm " + groups +
           " --alpha 1.000000 --beta 0.000000 --transA T --transB N --batch_count 1 --scaleA 0 --scaleB 0 --a_type "
           "bf16_r --b_type bf16_r --c_type bf16_r --d_type bf16_r --scale_type f32_r --bias_type f32_r --compute_type "
           "f32_r --algo_method index --solution_index 7 --activation_type none --any_stride --iters 0\n";
}

} // namespace

TEST_CASE_FIXTURE(shell, "groups run as one grouped GEMM where they can, and else one by one") {
    struct expectation {
        char const* flags;
        char const* problem;
        char const* grouping = "one km::grouped_gemm";
    };
    std::vector<expectation> const cases{
        {"-m 40 -n 5 -n 0 -n 70 -k 72 --transA T --ldd 48", "40x{5,0,70}x72 TN a=f16 b=f16 d=f16 groups=3"},
        {"-m 33 -m 7 -n 20 -k 40 -r bf16_r --d_type f32_r", "{33,7}x20x40 NN"},
        {"-m 19 -n 9 -n 30 -k 21 --transB T -r f32_r", "19x{9,30}x21 NT"},
        {"-m 9 -m 30 -n 24 -k 64 --transA T --transB T", "{9,30}x24x64 TT"},
        {"-m 32 -n 8 -n 8 -k 64 --transA T --a_type f8_r --b_type f8_r", "32x8x64 TN"},
        {"-m 8 -m 24 -n 8 -k 32 -k 16", "{8,24}x8x{32,16}", "differ in k"},
        {"-m 8 -m 0 -m 24 -n 16 -n 8 -n 8 -k 32", "{8,0,24}x{16,8,8}x32", "both m and n"},
        {"-m 8 -n 8 -n 16 -k 32 --batch_count 2", "batch=2", "a batch"},
        {"-m 8 -n 8 -n 16 -k 32 --beta 1 --bias_vector --use_e", "bias=f16 e_output=f16", "an epilogue"},
        {"-m 8 -n 8 -n 16 -k 32 -r f64_r", "a=f64", "the types"},
        {"-m 8 -n 0 -n 0 -k 32", "8x0x", "empty"}};
    // Each case takes one device in turn, except in a long run.
    std::vector<std::string> const devices = km::test::device_names();
    for (std::size_t at = 0; at < cases.size(); ++at) {
        for (std::size_t turn = 0; turn < devices.size(); ++turn) {
            bool const lacks_type =
                !km::test::has_fp8_products(devices[turn]) && std::string_view(cases[at].flags).ends_with("f8_r");
            if (!lacks_type && (km::test::is_long_run() || turn == at % devices.size())) {
                json const result =
                    report(fmt::format("--grouped_gemm -v --device {} {}", devices[turn], cases[at].flags));
                INFO(result.dump());
                CHECK(result["verified"] == true);
                CHECK(text_of(result["problem"]) == Contains(cases[at].problem));
                CHECK(text_of(result["grouping"]) == Contains(cases[at].grouping));
            }
        }
    }
}

TEST_CASE_FIXTURE(shell, "groups take a schedule over m and n, and the last value of a short list") {
    for (std::string const& device : km::test::device_names()) {
        json const result = report(
            "--grouped_gemm -m 8 -m 40 -n 5 -n 6 -n 70 -k 64 --transA T -v --schedule tile=128x64 --device " + device);
        CHECK(result["verified"] == true);
        CHECK(text_of(result["problem"]) == Contains("40x{5,6,70}x64"));
        CHECK(text_of(result["schedule"]) == Contains("tile=128x64"));
        CHECK(text_of(result["notes"]) == Contains("--sizem has 2 values for 3 groups"));
    }
}

TEST_CASE_FIXTURE(shell, "one group is a plain problem, and bad groups are refused") {
    CHECK(report("--grouped_gemm -m 8 --target sm_90 --emit one")["grouping"].is_null());
    CHECK(client("--grouped_gemm -m 8 -m 9 --target sm_90 --emit two").errors == Contains("--emit takes one problem"));
    for (std::string const& device : km::test::device_names()) {
        reply const answer = client("--grouped_gemm -m 8 -m 9x -m 10 --device " + device);
        CHECK(answer.status == 2);
        CHECK(answer.errors == Contains("group 2 of 3: --sizem is \"9x\""));
    }
}

TEST_CASE_FIXTURE(shell, "the groups of a log and of a profile run, unless their line is cut") {
    std::string const line = logged(logged_group(5) + logged_group(24));
    write(
        "log",
        line + line + logged(logged_group(6) + logged_group(24)) +
            "- { function: matmul, grouped_gemm:  m: 8, n: 4, k: 16, lda: 8, ldb: 16, ldc: 8, ldd: 8, lde: 8, "
            "stride_a: 0, stride_b: 0, stride_c: 0, stride_d: 0, stride_e: 0, m: 8, n: 9, k: 16, lda: 8, ldb: 16, "
            "ldc: 8, ldd: 8, lde: 8, stride_a: 0, stride_b: 0, stride_c: 0, stride_d: 0 stride_e: 0, alpha: 1.000000, "
            "beta: 0.000000, transA: N, transB: N, batch_count: 1, use_e: true, a_type: f16_r, b_type: f16_r, "
            "c_type: f16_r, d_type: f16_r, compute_type: c_f32_r, algo_method: 2, call_count: 7 }\n" +
            logged(logged_group(5) + " -m 40 -n 7") + "hipblaslt-bench --api_method cpp --grouped_gemm " +
            logged_group(5) + '\n');
    for (std::string const& device : km::test::device_names()) {
        reply const answer = client("--from log -v --json --device " + device);
        CHECK(answer.status == 2);
        json const rows = json::parse(answer.output)["problems"];
        REQUIRE(rows.size() == 5);
        for (std::size_t at = 0; auto const& [calls, told] : {std::pair{2, "40x{5,24}x64 TN"},
                                                              {1, "40x{6,24}x64 TN"},
                                                              {7, "8x{4,9}x16 NN a=f16 b=f16 d=f16 e_output=f16"},
                                                              {1, "a group lacks some of its sizes"},
                                                              {1, "lacks --alpha"}}) {
            json const& row = rows[at++];
            CHECK(row["calls"] == calls);
            CHECK(text_of(row[row.value("verified", false) ? "problem" : "error"]) == Contains(told));
        }
    }
}
