#include "launcher/run/load_report.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <re2/re2.h>

#include "support/quantity.h"

namespace allocswap {
namespace {

using Numbers = std::vector<double>;

double sum_of(const Numbers& numbers) { return std::accumulate(numbers.begin(), numbers.end(), 0.0); }
double highest_of(const Numbers& numbers) {
  return numbers.empty() ? NAN : *std::max_element(numbers.begin(), numbers.end());
}

struct LoadOutput {
  // The first group of each match. A unit of time after the number is applied.
  [[nodiscard]] Numbers all(std::string_view pattern, double unit = 1) const {
    static const RE2 quantity(R"((\d{1,15}(?:\.\d+)?)(us|ms|s|m|h)?)");
    const RE2 compiled(cat("(?m)", pattern));
    Numbers numbers;
    re2::StringPiece rest(text);
    for (std::string found, digits, suffix; RE2::FindAndConsume(&rest, compiled, &found);) {
      if (RE2::FullMatch(found, quantity, &digits, &suffix))
        numbers.push_back(*to_number(digits) * (suffix.empty() ? unit : parse_duration("1" + suffix, "")));
    }
    return numbers;
  }
  [[nodiscard]] double sum(std::string_view pattern) const { return sum_of(all(pattern)); }
  [[nodiscard]] double highest(std::string_view pattern, double unit = 1) const {
    return highest_of(all(pattern, unit));
  }

  const std::string& text;
  std::string_view command;
};

constexpr double kMillisecond = 1e-3;

// Tests whose counts are unknown are taken to be of one size.
LoadReport add_up(const Numbers& counts, const Numbers& rates) {
  const bool has_counts = counts.size() == rates.size();
  double work = 0, seconds = 0;
  for (size_t index = 0; index < rates.size(); ++index) {
    work += has_counts ? counts[index] : 1;
    seconds += (has_counts ? counts[index] : 1) / rates[index];
  }
  return {.requests = counts.empty() ? NAN : sum_of(counts), .throughput = work / seconds};
}

// Without --latency, the slowest request is the only tail that it prints.
LoadReport read_wrk(const LoadOutput& output) {
  LoadReport report = add_up(output.all(R"(^ +(\d+) requests in )"), output.all(R"(^Requests/sec: +(\S+))"));
  report.errors = output.sum(R"(Non-2xx or 3xx responses: (\d+))");
  for (const char* kind : {"connect", "read", "write", "timeout"})
    report.errors += output.sum(cat("Socket errors:.* ", kind, R"( (\d+))"));
  report.mean_latency = output.highest(R"(^ +Latency +(\d\S+))");
  const double p99 = output.highest(R"(^ +99(?:\.0+)?% +(\S+))");
  report.tail_latency = std::isnan(p99) ? output.highest(R"(^ +Latency +\d\S+ +\S+ +(\S+))") : p99;
  report.tail = std::isnan(p99) ? "max" : "p99";
  report.has_fixed_length = true;
  return report;
}

LoadReport read_ab(const LoadOutput& output) {
  LoadReport report =
      add_up(output.all(R"(^Complete requests: +(\d+))"), output.all(R"(^Requests per second: +(\S+))"));
  report.odd_lengths = output.sum(R"(^ +\(Connect: .*Length: (\d+))");
  report.errors =
      output.sum(R"(^(?:Failed requests|Non-2xx responses|Write errors): +(\d+))") - report.odd_lengths;
  report.mean_latency = output.highest(R"(^Time per request: +(\S+) \[ms\] \(mean\))", kMillisecond);
  report.tail_latency = output.highest(R"(^ +99% +(\d+))", kMillisecond);
  // Its percentiles are whole milliseconds, which say nothing of a quick server.
  if (report.mean_latency >= 5 * kMillisecond) report.tail = "p99";
  return report;
}

LoadReport read_hey(const LoadOutput& output) {
  constexpr double kMostThatItLists = 1e6;
  const Numbers rates = output.all(R"(^ +Requests/sec:\s+(\S+))");
  const Numbers times = output.all(R"(^ +Total:\s+(\S+) secs)");
  Numbers counts;
  for (size_t index = 0; index < std::min(rates.size(), times.size()); ++index)
    counts.push_back(rates[index] * times[index]);
  LoadReport report = add_up(counts, rates);
  if (report.requests < kMostThatItLists) report.requests = output.sum(R"(^ +\[\d+\]\t(\d+) responses)");
  report.errors = output.sum(R"(^ +\[[45]\d\d\]\t(\d+) responses)") + output.sum(R"(^ +\[(\d+)\]\t\D)");
  report.mean_latency = output.highest(R"(^ +Average:\s+(\S+) secs)");
  report.tail_latency = output.highest(R"(^ +99%+ in (\S+) secs)");
  report.tail = "p99";
  return report;
}

LoadReport read_pgbench(const LoadOutput& output) {
  LoadReport report = add_up(output.all(R"(^number of transactions actually processed: (\d+))"),
                             output.all(R"(^tps = (\S+) \((?:without|excluding|including re))"));
  report.errors = output.sum(R"(^number of failed transactions: (\d+))");
  report.mean_latency = output.highest(R"(^latency average = (\S+) ms)", kMillisecond);
  report.has_fixed_length = contains(output.text, "\nduration: ");
  return report;
}

// With -q or --csv it prints no count.
LoadReport read_redis_benchmark(const LoadOutput& output) {
  LoadReport report = add_up(
      output.all(R"(^ +(\d+) requests completed in )"),
      output.all(R"re((?:summary: |^|\S: |^"[^"]*",")([\d.]+)(?: requests per second|"(?:,"[\d.]+")*$))re"));
  report.errors = output.sum(R"(^(\d+) errors)") + (contains(output.text, "Error from server") ? 1 : 0);
  const auto latency = [&](int in_table, int in_csv) {
    return std::fmax(
        output.highest(cat(R"(p99 +max\n(?: +\S+){)", in_table, R"(} +(\S+))"), kMillisecond),
        output.highest(cat(R"re(^(?:"[^"]*",){)re", in_csv, R"re(}"([\d.]+)")re"), kMillisecond));
  };
  report.mean_latency = latency(0, 2);
  report.tail_latency = latency(4, 6);
  report.has_fixed_length = contains(output.command, "--duration");
  // With threads it sees its end only at a timer of 250 ms, which is 1% of this time.
  constexpr double kLongEnough = 25;
  report.ends_on_a_tick =
      (contains(output.command, "--threads") || contains(output.text, "multi-thread: yes")) &&
      !report.has_fixed_length && !(report.requests / report.throughput >= kLongEnough);
  if (report.ends_on_a_tick) report.throughput = NAN;
  report.tail = "p99";
  return report;
}

LoadReport read_sysbench(const LoadOutput& output) {
  const Numbers counts = output.all(R"(^ +total number of events: +(\d+))");
  LoadReport report{.requests = sum_of(counts),
                    .errors = output.sum(R"(^ +ignored errors: +(\d+))"),
                    .throughput = sum_of(counts) / output.sum(R"(^ +(?:total time|time elapsed): +(\S+))"),
                    .mean_latency = output.highest(R"(^ +avg: +(\S+))", kMillisecond),
                    .tail_latency = output.highest(R"(^ +\d+th percentile: +(\S+))", kMillisecond)};
  report.tail = cat("p", output.highest(R"(^ +(\d+)th percentile:)"));
  return report;
}

struct LoadTool {
  const char* name;
  const char* mark;  // A pattern that only its output has.
  LoadReport (*read)(const LoadOutput&);
};

constexpr std::array<LoadTool, 6> kLoadTools{{
    {"wrk", R"(^ +\d+ requests in .* read$)", read_wrk},
    {"ab", R"(^Complete requests: +\d)", read_ab},
    {"hey", R"(^ +Requests/sec:\t)", read_hey},
    {"pgbench", R"(^number of transactions actually processed: )", read_pgbench},
    {"redis-benchmark",
     R"re(^ +\d+ requests completed in |[A-Z\d)]: [\d.]+ requests per second(?:, p50=|$)|^"test","rps")re",
     read_redis_benchmark},
    {"sysbench", R"(^ +total number of events: )", read_sysbench},
}};

}  // namespace

LoadReport read_load_report(const std::string& output, std::string_view command) {
  for (const LoadTool& tool : kLoadTools) {
    if (!RE2::PartialMatch(output, cat("(?m)", tool.mark))) continue;
    LoadReport report = tool.read({output, command});
    report.tool = tool.name;
    // A figure that was rounded to nothing gives no ratio.
    for (double* figure : {&report.throughput, &report.mean_latency, &report.tail_latency})
      *figure = *figure > 0 && std::isfinite(*figure) ? *figure : NAN;
    return report;
  }
  return {};
}

Strings known_load_tools() {
  Strings names;
  for (const LoadTool& tool : kLoadTools) names.emplace_back(tool.name);
  return names;
}

}  // namespace allocswap
