// kernelmill-gemm --from, on logs as hipBLASLt and PyTorch write them, and as they are damaged.
#include "devices.hpp"
#include "shell.hpp"

#include <fmt/format.h>

namespace km = kernelmill;
using doctest::Contains;
using km::test::shell;
using nlohmann::json;

namespace {

using lines = std::vector<std::string>;

struct logs : shell {
    /// Each row as its line, its calls, and its problem or its error. Nothing runs, so that it needs no device.
    lines rows_of(std::string const& contents, int status) const {
        write("log", contents);
        reply const answer = client("--from log --target sm_90 --emit new --json");
        CHECK_MESSAGE(answer.status == status, answer.errors);
        json const report = json::parse(answer.output);
        lines rows;
        for (json const& row : report["problems"]) {
            rows.push_back(fmt::format("{} {} {}", row["line"].get<int>(), row["calls"].get<int>(),
                                       row[row["error"].is_null() ? "problem" : "error"].get<std::string>()));
        }
        return rows;
    }

    /// Each row starts as is expected.
    void check_rows(std::string const& contents, int status, lines const& expected) const {
        INFO(contents);
        lines rows = rows_of(contents, status);
        for (std::size_t at = 0; at < std::min(rows.size(), expected.size()); ++at) {
            rows[at].resize(std::min(rows[at].size(), expected[at].size()));
        }
        CHECK(fmt::format("{}", fmt::join(rows, "\n")) == fmt::format("{}", fmt::join(expected, "\n")));
    }
};

/// The parts of a line that the tests vary.
struct call {
    char const* sizes = "-m 40 -n 24 -k 64 --lda 64 --ldb 64 --ldc 40 --ldd 40";
    char const* strides = "--stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0";
    char const* layout = "--transA T --transB N --batch_count 1 --batch_mode 0";
    char const* epilogue = "--scaleA 0 --scaleB 0";
    char const* input = "bf16_r";
    char const* output = "bf16_r";
    char const* compute = "f32_r";
    char const* activation = "none";
};

std::string logged(call const& made) {
    return fmt::format(
        "hipblaslt-bench --api_method c {0}  {1}  --alpha 1.000000 --alphai 0.000000 --beta 0.000000 --betai "
        "0.000000 {2} {3} --a_type {4} --b_type {4} --c_type {5} --d_type {5} --scale_type f32_r --bias_type "
        "bf16_r   --compute_type {6} --algo_method index --solution_index 7 --activation_type {7} --any_stride "
        "--rotating 0 --cold_iters 0 --iters 0\n",
        made.sizes, made.strides, made.layout, made.epilogue, made.input, made.output, made.compute, made.activation);
}

std::string const record =
    "- { function: matmul, M: 40, N: 24, K: 64, lda: 40, ldb: 64, ldc: 40, ldd: 40, stride_a: 0, stride_b: 0, "
    "stride_c: 0, "
    "stride_d: 0, alpha: 1.000000, beta: 0.000000, transA: N, transB: N, batch_count: 1, scaleA: 0, scaleB: 0, scaleC: "
    "0, "
    "scaleD: 0, bias_vector: false, a_type: f16_r, b_type: f16_r, c_type: f16_r, d_type: f16_r, compute_type: c_f32_r, "
    "activation_type: none, any_stride: true, call_count: 12 }\n";

} // namespace

TEST_CASE_FIXTURE(shell, "--from runs each problem of a log once, and goes on past those that it refuses") {
    write("log",
          "\xEF\xBB\xBFhipblaslt-bench --api_method c -m 16 -n 8 -k 32 --transA T --solution_index 1 --iters 0\r\n"
          "step 1: loss \"0.3 \xff; try hipblaslt-bench later\r\n"
          "[rank 0] \x1b[32mhipblaslt-bench\x1b[0m --api_method c  -m 16 -n 8 -k 32 --transA T --solution_index 2\r\n"
          "-----\r\n"
          "/opt/rocm/bin/hipblaslt-bench -m 24 \\\r\n  -n \\\r\n 8\r\n  -k\r\n40 -r bf16_r --bias_vector\r\n"
          "done\r\n"
          "# hipblaslt-bench -m 7\r\n"
          "hipblaslt-bench -m 8 --amaxScaleA\r\n"
          "hipblaslt-bench -m 8 --save d=stolen\r\n"
          "--api_method c -m 16 -n 8 -k 32 --transA T");
    for (std::string const& device : km::test::device_names()) {
        reply const answer = client("--from log -v --json --device " + device);
        CHECK(answer.status == 2);
        json const report = json::parse(answer.output);
        std::vector<std::string> rows;
        for (json const& row : report["problems"]) {
            rows.push_back(fmt::format("{} {} {}", row["line"].get<int>(), row["calls"].get<int>(),
                                       row[row.value("verified", false) ? "problem" : "error"].get<std::string>()));
        }
        CHECK(rows == std::vector<std::string>{"1 3 16x8x32 TN a=f16 b=f16 d=f16",
                                               "5 1 24x8x40 NN a=bf16 b=bf16 d=bf16 bias=bf16",
                                               "12 1 --amaxScaleA is not supported: no scale is computed from its "
                                               "operand; give it with --load scale_a=FILE",
                                               "13 1 --save is no part of a problem; give it on the command line"});
        CHECK(client("--from log --device " + device).output.find("     12       1 refused: --amaxScaleA") !=
              std::string::npos);
    }
    write("log", "no calls\n");
    CHECK(client("--from log").errors == Contains("HIPBLASLT_LOG_MASK=32"));
    CHECK(client("--from absent").errors == Contains("cannot read \"absent\""));
}

TEST_CASE_FIXTURE(shell, "every epilogue, precision and layout that hipBLASLt logs runs, or says why not") {
    struct expectation {
        std::string line;
        char const* problem;
        char const* note = "";
    };
    char const* const batch = "--transA T --transB N --batch_count 2 --batch_mode 0";
    std::vector<expectation> const cases{
        {logged({.epilogue = "--scaleA 0 --scaleB 0 --bias_vector --bias_source d --bias_stride 0",
                 .activation = "swish"}),
         "d=bf16 bias=bf16 activation=swish"},
        {logged({.activation = "clamp"}), "d=bf16 activation=clamp"},
        {logged({.epilogue = "--use_e --aux_type f32_r --lde 40 --stride_e 0", .activation = "gelu"}),
         "activation=gelu e_output=f32"},
        {logged({.epilogue = "--gradient --use_e --bias_vector --bias_source d", .activation = "gelu"}),
         "e_input=bf16 bias_gradient=bf16 bias_source=d"},
        {logged({.epilogue = "--gradient --bias_vector --bias_source b --bias_stride 0"}),
         "d=bf16 bias_gradient=bf16 bias_source=b"},
        {logged({.strides = "--stride_a 2560 --stride_b 1536 --stride_c 960 --stride_d 960",
                 .layout = batch,
                 .epilogue = "--bias_vector --bias_source d --bias_stride 40"}),
         "bias=bf16 bias_for_each_matrix"},
        {logged({.epilogue = "--scaleAlpha_vector --amaxD"}), "d=bf16 alpha_vector amax_d"},
        {logged({.epilogue = "--scaleA 2 --scaleB 2", .input = "f8_r"}), "scale_a=vector scale_b=vector",
         "f8_r is e4m3"},
        {logged({.epilogue = "--scaleA block_128x128 --scaleB block_128", .input = "e4m3"}),
         "scale_a=block_128x128 scale_b=block_128"},
        {logged({.epilogue = "--scaleA 6 --scaleB 6", .input = "f4_r"}), "scale_a=block_16_e4m3 scale_b=block_16_e4m3"},
        {logged({.input = "f32_r", .output = "f32_r", .compute = "xf32_r"}), "a=f32 b=f32 d=f32", "multiplied in f32"},
        {logged({.input = "f32_r", .output = "f32_r", .compute = "f32_bf16_r"}), "a=f32 b=f32 d=f32",
         "multiplied in f32"},
        {logged({.input = "f16_r", .output = "f16_r", .compute = "f32_bf16_r"}), "a=f16 b=f16 d=f16",
         "multiplied in f16"},
        {logged({.sizes = "-m 32 -n 80 -k 64 --lda 64 --ldb 64 --ldc 32 --ldd 32",
                 .layout = "--transA T --transB T --batch_count 1"}),
         "32x80x64 TT a=bf16 b=bf16 d=bf16", "--ldb 64 is raised to 80"},
        {logged({.layout = "--transA T --transB N --batch_count 2 --batch_mode 1"}), "batch=2 a=bf16 b=bf16 d=bf16",
         "given as pointers"},
        {logged({.epilogue = "--swizzleA"}), "TN a=bf16 b=bf16 d=bf16", "pre-shuffled"},
        {"hipblaslt-bench -m 48 -n 40 -k 32 --precision f32_r -v 1 --activation_type relu\n", "d=f32 activation=relu",
         "-v 1 is read as --verify"}};
    std::string log;
    for (expectation const& next : cases) {
        log += next.line;
    }
    write("log", log + logged({.epilogue = "--scaleA 8 --scaleB 8", .input = "f4_r"}) + logged({.input = "f32_c"}));
    for (std::string const& device : km::test::device_names()) {
        reply const answer = client("--from log -v --json --device " + device);
        CHECK(answer.status == 2);
        json const rows = json::parse(answer.output)["problems"];
        REQUIRE(rows.size() == cases.size() + 2);
        for (std::size_t at = 0; expectation const& next : cases) {
            json const& row = rows[at++];
            INFO(row.dump());
            if (km::test::has_fp8_products(device) || next.line.find("f8_r") == std::string::npos) {
                REQUIRE(row["error"].is_null());
                CHECK(row["verified"] == true);
                CHECK(row["problem"].get<std::string>().ends_with(next.problem));
                CHECK((*next.note == '\0' ? row["notes"].empty()
                                          : row["notes"].dump().find(next.note) != std::string::npos));
            }
        }
        CHECK(doctest::String(rows[cases.size()]["error"].dump().c_str()) == Contains("block scales of e5m3"));
        CHECK(doctest::String(rows.back()["error"].dump().c_str()) == Contains("--a_type f32_c is not supported"));
        CHECK(report("-m 8 -n 8 -k 8 -v 0 --device " + device)["verified"].is_null());
    }
}

TEST_CASE_FIXTURE(logs, "a profile and TunableOp's rows are read, among other lines") {
    CHECK(rows_of(
              "INFO {step: 1}, PYTORCH_TUNABLEOP_ENABLED=1 python train.py --alpha 1 --beta 0\n[rank 0] " + record +
                  record +
                  "- { rocblas_function: \"rocblas_gemm_ex\", a_type: f16_r, b_type: f16_r, transA: N, M: 3 }\n"
                  "rocblas-bench -f gemm_ex -m 3 --a_type f16_r --lda 3 --b_type f16_r\n"
                  "- {K: 8, M: 16, N: 24, a_type: bf16_r, b_type: bf16_r, c_type: f32_r, d_type: f32_r, aux_type: "
                  "invalid,\n"
                  "  function: matmul, transA: T, transB: N, swizzleA: false, bias_vector: true, kernel_name: Cijk_1}\n"
                  "- function: matmul\n  M: 8\n  N: 8\n  K: 8\n  transA: N\n  transB: T\n  a_type: f32_r\n  b_type: "
                  "f32_r\n"
                  "  c_type: f32_r\n  d_type: f32_r\n  compute_type: c_xf32_r\n"
                  "Validator,PT_VERSION,2.11.0\n"
                  "GemmTunableOp_Half_TN,tn_96_8_128,Default,0.01\n"
                  "\"GemmTunableOp_tf32_NT\";\"nt_64_50_16_ld_64_56_64\";\"Default\";\"0,01\"\r\n"
                  "GemmAndBiasTunableOp_BFloat16_TN,tn_64_17_128_ld_128_128_64,Default,0.01,BLAS_PARAMS: " +
                  record +
                  "GemmStridedBatchedTunableOp_double_NN,nn_8_16_24_B_3_ld_8_24_8\n"
                  "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_Half_TN,tn_32_16_64_ld_64_64_32_rw_1_bias_BFloat16,"
                  "Default,1\n" +
                  logged({}),
              0) == lines{"2 24 40x24x64 NN a=f16 b=f16 d=f16", "6 1 16x24x8 TN a=bf16 b=bf16 d=f32 bias=f32",
                          "8 1 8x8x8 NT a=f32 b=f32 d=f32", "20 1 96x8x128 TN a=f16 b=f16 d=f16",
                          "21 1 64x50x16 NT a=f32 b=f32 d=f32", "22 1 64x17x128 TN a=bf16 b=bf16 d=bf16 bias=bf16",
                          "23 1 8x16x24 NN batch=3 a=f64 b=f64 d=f64",
                          "24 1 32x16x64 TN a=e4m3 b=e5m2 d=f16 bias=bf16 scale_a=vector scale_b=vector",
                          "25 1 40x24x64 TN a=bf16 b=bf16 d=bf16"});
    CHECK(json::parse(read("new/line_20/launch.json"))["steps"].at(0)["file"] == "kernel.ptx");
    CHECK(read("new/line_20/kernel.ptx").find("wgmma") != std::string::npos);

    write("log", record);
    CHECK(report("--from log --target sm_90 --explain")["problems"].at(0)["explanation"]["pass_ms"].size() > 10);
    CHECK(client("--from log --target sm_90 --explain --report page.html").output.find("slowest are") !=
          std::string::npos);
    CHECK(read("page_line_1.html").find("wgmma") != std::string::npos);
}

TEST_CASE_FIXTURE(logs, "a line that is cut at any byte gets a row, and never runs as another problem") {
    for (auto const& [line, shortest, problem] :
         {std::tuple{logged({.activation = "relu"}), std::size_t{15},
                     "40x24x64 TN a=bf16 b=bf16 d=bf16 activation=relu"},
          {record, 3, "40x24x64 NN a=f16 b=f16 d=f16"},
          {"GemmTunableOp_Half_TN,tn_96_8_128_ld_128_128_96,Default,0.01\n", 13, "96x8x128 TN a=f16 b=f16 d=f16"}}) {
        std::string log = "Validator,PT_VERSION,2.11.0\n";
        for (std::size_t length = shortest; length < line.size() - 1; ++length) {
            log += line.substr(0, length) + '\n';
        }
        std::size_t calls = 0;
        for (std::string const& row : rows_of(log, 2)) {
            std::size_t const after_line = row.find(' ') + 1;
            std::string const rest = row.substr(row.find(' ', after_line) + 1);
            calls += std::stoul(row.substr(after_line));
            CHECK_MESSAGE((rest == problem || std::isdigit(rest[0]) == 0), row);
        }
        CHECK(calls == line.size() - 1 - shortest);
    }
}

TEST_CASE_FIXTURE(logs, "the row says that a line is cut, interleaved or not UTF-8") {
    std::string const whole = logged({});
    std::string const head = whole.substr(0, whole.find(" --alpha"));
    std::string const tail = whole.substr(head.size());
    std::string const runs = "40x24x64 TN a=bf16 b=bf16 d=bf16";
    check_rows("hipblaslt-bench --api_method c -m 32 -n 16 -k 6", 2, {"1 1 the line is cut"});
    check_rows(head + "\nINFO step 2\n" + tail, 2, {"1 1 the line is cut", "3 1 the line is cut"});
    check_rows("hipblaslt-bench -m 8\nINFO step 2\n --a_type f32_r\n", 2,
               {"1 1 the line is cut", "3 1 the line is cut"});
    check_rows(head + ' ' + whole, 2, {"1 1 the line is cut", "1 1 " + runs});
    check_rows(head + ' ' + whole + tail, 2,
               {"1 1 the line is cut", "1 1 the line is unreadable", "2 1 the line is cut"});
    check_rows(head + " hipblaslt-bench --api_method c -m 8" + tail + tail, 2,
               {"1 1 the line is cut", "1 1 the line is unreadable", "2 1 the line is cut"});
    check_rows(head + " --ldd 48" + tail, 2, {"1 1 the line is unreadable"});
    check_rows(whole.substr(60) + whole, 2, {"1 1 the line is cut", "2 1 " + runs});
    check_rows(head + record, 2, {"1 12 40x24x64 NN", "1 1 the line is cut"});
    check_rows(record.substr(0, 26) + "INFO\n" + record.substr(26), 2, {"1 1 the line is cut", "2 1 the line is cut"});
    check_rows(record.substr(0, 28) + whole, 2, {"1 1 the line is cut", "1 1 " + runs});
    check_rows("- { function: matmul, M: 4, M: 5 }\n- { function: matmul, N: 4 }\n- { function: matmul, emit: here }\n",
               2,
               {"1 1 the record is unreadable: it has M twice", "2 1 the record is unreadable: it has no M",
                "3 1 the record is unreadable"});
    check_rows("alf_TN,tn_96_8_128,Default,0.01\nGemmTunableOp_Half_TN,tn_96_8_12", 2,
               {"1 1 the line is cut", "2 1 the line is cut"});
    check_rows("hipblaslt-bench -m 8 -n 8 -k 8 # not -k 16\n", 0, {"1 1 8x8x8 NN"});
    check_rows("hipblaslt-bench -m 8 --emit elsewhere\n", 2, {"1 1 --emit is no part of a problem"});

    std::string wide = "\xFF\xFE";
    for (char const letter : fmt::format("{}INFO\n{}", whole, record)) {
        wide += {letter, '\0'};
    }
    check_rows(whole + wide + whole, 2, {"1 2 " + runs, "2 1 the line is unreadable", "4 1 the line is unreadable"});
    check_rows(head + '\n' + tail + "50%\r" + whole, 0, {"1 2 " + runs});
}

TEST_CASE_FIXTURE(logs, "thousands of lines of one problem are one row") {
    std::string const line = logged({});
    std::string log;
    for (int call = 0; call < 2000; ++call) {
        log += fmt::format("[{0}] {1} --solution_index {0}\n", call, line.substr(0, line.size() - 1));
    }
    CHECK(rows_of(log, 0) == lines{"1 2000 40x24x64 TN a=bf16 b=bf16 d=bf16"});
}
