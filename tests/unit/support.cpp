#include <cmath>
#include <random>

#include "profiler/analysis/names.h"
#include "profiler/capture/peak_choice.h"
#include "profiler/capture/sampling.h"
#include "support/escape.h"
#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {

TEST_CASE("unit: sizes and durations are read in their ordinary spellings") {
  for (const char* text : {"16M", "16m", "16MB", "16 MiB", "16384k", "16777216", "0.015625G"})
    CHECK(parse_bytes(text, "") == 16 * kMiB);
  for (const char* text : {"90", "90s", "1.5m", "1m30s", "90000ms", "1.5 minutes"})
    CHECK(parse_duration(text, "") == doctest::Approx(90));
  for (const char* text : {"", "-1", "M", "1X", "nan", "1e99", "1 2"}) {
    CHECK_THROWS_AS(parse_bytes(text, ""), Error);
    CHECK_THROWS_AS(parse_duration(text, ""), Error);
  }
  CHECK(format_bytes(1536) == "1.50 KiB");
  CHECK(format_duration(0.9996) == "1.00 s");
  CHECK(format_exact_count(1234567) == "1,234,567");
}

TEST_CASE("unit: any word survives quoting for the shell") {
  std::mt19937 random(1);
  Strings words{""};
  std::string expected = "|";
  for (int count = 0; count < 300; ++count) {
    words.emplace_back();
    for (unsigned length = random() % 8; length > 0; --length)
      words.back() += "a '\"\\$`*;\n\t~#!|="[random() % 16];
    expected += words.back() + "|";
  }
  CHECK(printable(shell_join(words)) == shell_join(words));
  CHECK(run("printf '%s|' ", shell_join(words)).out == expected);
  std::erase_if(words, [](const std::string& word) { return printable(word) != word; });
  CHECK(shell_split(shell_join(words)) == words);
  CHECK(printable("a\033[1m\xff\xc2\x9b é") == "a\\x1b[1m\\xff\\xc2\\x9b é");
  CHECK(display_width("\033[1m日本e\u0301\033[0m") == 5);
  CHECK(shorten("日本語の文章", 8) == "日本...");
  CHECK(escape_csv("=1,\"") == "\"'=1,\"\"\"");
}

TEST_CASE("unit: names are demangled and shortened, and wrappers are known") {
  CHECK(short_name(demangle(
            "_ZNSt6vectorIiSaIiEE17_M_realloc_insertIJRKiEEEvN9__gnu_cxx17__normal_iteratorIPiS1_EEDpOT_")) ==
        "std::vector<>::_M_realloc_insert<>");
  CHECK(short_name("Grid::operator<<(int) const") == "Grid::operator<<");
  CHECK(short_name("binary_operator<int, long>::apply(int)") == "binary_operator<>::apply");
  for (const std::string sign : {"+", "==", ">>", "->", "[]", "<=", "<< ", "< "})
    CHECK(short_name(cat("std::string std::operator", sign, "<char, std::allocator<char> >(char const*)")) ==
          cat("std::operator", sign, "<>"));
  CHECK(short_name("operator new(unsigned long)") == "operator new");
  CHECK(short_name("main::{lambda(int)#1}::operator()(int) const") == "main::{lambda#1}::operator()");
  CHECK(demangle("_ZN4core3fmt5write17h0123456789abcdefE") == "core::fmt::write");
  CHECK(demangle("_RNvCs1234_7mycrate5parse") == "mycrate::parse");
  CHECK(short_name("<alloc::string::String as core::clone::Clone>::clone") ==
        "<alloc::string::String as core::clone::Clone>::clone");
  const std::string own_trait = "<alloc::vec::Vec<alloc::vec::Vec<u8>> as shop::Sessions>::remember";
  CHECK(short_name(own_trait) == "<alloc::vec::Vec<> as shop::Sessions>::remember");
  CHECK(!is_allocation_wrapper(own_trait, short_name(own_trait)));
  for (const char* name :
       {"xmalloc", "jv_mem_alloc", "sqlite3DbMallocRaw", "PyMem_RawMalloc", "luaM_realloc_",
        "alloc::raw_vec::finish_grow", "core::ptr::drop_in_place<(A, B)>", "operator new"})
    CHECK(is_allocation_wrapper(name, short_name(name)));
  for (const char* name : {"jvp_string_alloc", "allocate_nodes", "main", "Parser::parse",
                           "core::Parser::parse(int) const", "alloc::pool()"})
    CHECK(!is_allocation_wrapper(name, short_name(name)));
}

TEST_CASE("unit: the gap between samples follows the live heap, within a budget of time") {
  const auto pace_at = [](uint64_t nanoseconds_per_call) {
    capture::Pace pace{.calls = 1e9, .bytes = 1e11};
    for (uint64_t sample = 1; sample <= 200; ++sample)
      pace.add(1000, 100, sample * 1000 * nanoseconds_per_call, 500);
    return pace;
  };
  constexpr double kSpent = 1e9;
  // A service with 40 MB live keeps 2,000 samples of it, however old it is.
  CHECK(pace_at(5000).gap(0, 40e6, kSpent) == doctest::Approx(100));
  CHECK(pace_at(5000).gap(0, 400e6, kSpent) == doctest::Approx(1000));
  // At 10 ns a call, a sample of 500 ns in each 5,000 calls takes 1% of the time.
  CHECK(pace_at(10).gap(0, 40e6, kSpent) == doctest::Approx(5000));
  // A young recording may take more than its share, unless the process is in service.
  capture::Pace young = pace_at(10);
  young.calls = 8e5;
  CHECK(young.gap(0, 0, kSpent) == doctest::Approx(400));
  CHECK(young.gap(0, 0, 0, true) == doctest::Approx(5000));
  CHECK(capture::Pace{.calls = 7999}.gap(0, 0, kSpent) == 1);
}

TEST_CASE("unit: noise does not raise a peak, and padding does not hide one") {
  capture::PeakChoice choice;
  CHECK(choice.add({950, 50 * 50}, 1200));
  for (int moment = 0; moment < 1000; ++moment)
    CHECK(!choice.add({moment % 2 == 0 ? 1100.0 : 900.0, 100 * 100}, 1200));
  CHECK(choice.bytes() == doctest::Approx(1000).epsilon(0.001));
  SUBCASE("more was given, and the estimates agree") { CHECK(choice.add({990, 50 * 50}, 1250)); }
  SUBCASE("more was given, but it is padding") { CHECK(!choice.add({500, 10 * 10}, 5000)); }
  SUBCASE("less was given, and clearly more was asked for") { CHECK(choice.add({1100, 10 * 10}, 1100)); }
}

TEST_CASE("unit: the sampler is unbiased, and its error bars cover as often as they claim") {
  for (const double x : {1e-9, 0.01, 0.7, 1.0, 5.0, 19.0}) {
    CHECK(capture::natural_log(x) == doctest::Approx(std::log(x)).epsilon(1e-7));
    CHECK(capture::hit_probability(x) / -std::expm1(-x) == doctest::Approx(1).epsilon(1e-6));
  }
  constexpr int kTrials = 300;
  constexpr int kPairs = 20'000;
  int covered = 0;
  double sum = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    capture::Sampler sampler{.random = capture::scramble(trial)};
    const auto draw = [&] { sampler.draw(50, 2000); };
    draw();
    double estimate = 0;
    double variance = 0;
    for (int pair = 0; pair < kPairs; ++pair) {
      if (sampler.hits(4000)) draw();
      if (!sampler.hits(8)) continue;
      estimate += sampler.weight(8);
      variance += sampler.weight(8) * (sampler.weight(8) - 1);
      draw();
    }
    sum += estimate;
    covered += std::abs(estimate - kPairs) <= 1.96 * std::sqrt(variance) ? 1 : 0;
  }
  CHECK(sum / kTrials == doctest::Approx(kPairs).epsilon(0.015));
  CHECK(covered >= 0.92 * kTrials);
  CHECK(covered <= 0.98 * kTrials);
}

}  // namespace allocswap::testing
