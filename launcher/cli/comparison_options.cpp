#include "launcher/cli/comparison_options.h"

#include "launcher/report/comparison.h"
#include "support/error.h"

namespace allocswap {
namespace {

using Value = const std::string&;

cpu_set_t parse_cpus(const std::string& list) {
  cpu_set_t allowed;
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (const std::string& range : split(list, ",")) {
    const size_t dash = range.find('-');
    const int64_t first = parse_integer(range.substr(0, dash), "--pin", 0, CPU_SETSIZE - 1);
    const int64_t last = dash == std::string::npos
                             ? first
                             : parse_integer(range.substr(dash + 1), "--pin", first, CPU_SETSIZE - 1);
    for (int64_t cpu = first; cpu <= last; ++cpu) {
      if (CPU_ISSET(cpu, &allowed) == 0)
        fail("--pin: CPU ", cpu, " is not available here; 'taskset -cp $$' lists those that are");
      CPU_SET(cpu, &wanted);
    }
  }
  if (CPU_COUNT(&wanted) == 0) fail("--pin needs a list of CPUs, such as 0 or 0-3,6");
  return wanted;
}

Option duration_option(const char* name, const char* help, double& seconds, double least) {
  return {name, 0, "DURATION", help, [&seconds, name, least](Value value) {
            seconds = parse_duration(value, cat("--", name));
            if (seconds < least) fail("--", name, " must be at least ", format_duration(least));
          }};
}

std::vector<Option> measuring_options(ComparisonRequest& request) {
  Method& method = request.method;
  ExecutionOptions& execution = request.execution;
  return {
      duration_option(
          "budget",
          method.budget > 60 ? "time to spend in all (default: 5m)" : "time to spend in all (default: 60s)",
          method.budget, 0.001),
      {"precision", 0, "PERCENT", "stop when intervals are this narrow (default: 1%)",
       [&](Value value) {
         request.goal.precision = parse_percent(value, "--precision");
         if (request.goal.precision <= 0 || request.goal.precision >= 1)
           fail("--precision must be above 0% and below 100%");
       }},
      {"runs", 'r', "N", "time exactly N rounds",
       [&](Value value) { method.runs = parse_integer(value, "--runs", 2, 100'000); }},
      {"warmup", 'w', "N", "untimed rounds to play first",
       [&](Value value) { method.warmup = parse_integer(value, "--warmup", 0, 100'000); }},
      {"schedule", 0, "HOW", "auto (the default), lockstep or sequential",
       [&](Value value) {
         const std::string name = choose_one(value, {"auto", "lockstep", "sequential"}, "--schedule");
         method.schedule = name == "auto"       ? Schedule::kAuto
                           : name == "lockstep" ? Schedule::kLockstep
                                                : Schedule::kSequential;
       }},
      duration_option("slice", "length of a turn in lockstep (default: 10ms)", execution.slice, 0.001),
      duration_option("timeout", "give up on a run after this long (default: 10 times the baseline's time)",
                      method.timeout, 0.001),
      {"pin", 0, "CPUS", "run on these CPUs, such as 0-3,6",
       [&](Value value) { execution.cpus = parse_cpus(value); }},
      text_option("setup", 0, "COMMAND", "a shell command to run once, first", execution.setup),
      text_option("prepare", 0, "COMMAND", "a shell command to run before each run", execution.prepare),
      text_option("cleanup", 0, "COMMAND", "a shell command to run once, last", execution.cleanup),
      text_option("input", 0, "FILE", "stdin for every run; - reads a pipe of up to 1 GiB", execution.input),
      switch_option("ignore-failure", 'i', "accept a command that exits with an error",
                    method.ignore_failure),
      {"no-check-output", 0, nullptr, "accept a backend that changes stdout",
       [&](Value) { method.check_output = false; }},
      switch_option("direct", 0, "also try +direct", request.direct),
      text_option("profile", 0, "DIR", "save an untimed profile of each variant", request.profile_folder),
  };
}

std::vector<Option> server_options(ServerOptions& server) {
  return {
      text_option("load", 0, "COMMAND", "treat COMMAND as a server, and run this shell command against it",
                  server.load),
      {"ready", 0, "CHECK", "when the server is ready: tcp:PORT, log:REGEX or cmd:COMMAND",
       [&](Value value) { server.ready = Readiness::parse(value); }},
      duration_option("ready-timeout", "how long to wait for that (default: 30s)", server.ready_timeout,
                      0.001),
      {"metric", 0, "METRIC",
       "NAME:higher|lower:REGEX, a number that the load prints; repeatable, and the first decides",
       [&](Value value) { server.metrics.push_back(PrintedMetric::parse(value)); }},
      duration_option("idle", "wait after the load, before measuring memory", server.idle, 0),
      {"stop-signal", 0, "SIGNAL", "how to stop the server (default: TERM)",
       [&](Value value) { server.stop_signal = parse_signal(value, "--stop-signal"); }},
      duration_option("stop-timeout", "when to kill it instead, which ends the comparison (default: 60s)",
                      server.stop_timeout, 0.001),
  };
}

std::vector<Option> export_options(std::vector<Export>& exports) {
  const auto option = [&](const char* name, const char* help, auto write) {
    return Option{name, 0, "FILE", help, [&exports, write](Value path) { exports.push_back({path, write}); }};
  };
  return {option("export-json", "save the results as JSON, with hyperfine's fields", comparison_json),
          option("export-csv", "save them as CSV", comparison_csv),
          option("export-markdown", "save them as Markdown", comparison_markdown),
          option("export-html", "save them as one web page with charts", comparison_html)};
}

void check_server_options(const ComparisonRequest& request) {
  const ServerOptions& server = request.execution.server;
  if (server.load.empty() && (server.ready || !server.metrics.empty() || server.idle > 0)) {
    fail("--ready, --metric and --idle are for a server; add --load 'COMMAND'");
  }
  if (server.load.empty()) return;
  if (!server.ready)
    fail("--load needs to know when the server is up; add --ready tcp:PORT, log:REGEX or cmd:COMMAND");
  if (request.method.schedule == Schedule::kLockstep)
    fail("servers cannot run in lockstep; leave out --schedule");
  Strings names{kTime.name, kCpuTime.name, kHeldMemory.name};
  for (const PrintedMetric& metric : server.metrics) {
    if (contains(names, metric.name)) fail("--metric: the name '", metric.name, "' is taken; choose another");
    names.push_back(metric.name);
  }
}

}  // namespace

ComparisonRequest parse_comparison_request(Usage usage, const Strings& arguments, double default_budget) {
  ComparisonRequest request;
  request.method.budget = default_budget;
  usage.options.insert(
      usage.options.begin(),
      {"backend", 'b', "SPECS",
       "the specs to try, separated by commas (default: glibc, tcmalloc, jemalloc and mimalloc)",
       [&](Value list) {
         if (split(list, ", ").empty()) fail("--backend needs a SPEC, such as mimalloc+thp");
         for (const std::string& text : split(list, ",")) request.specs.push_back(Spec::parse(text));
       }});
  for (const auto& more : {measuring_options(request), export_options(request.exports),
                           server_options(request.execution.server)}) {
    usage.options.insert(usage.options.end(), more.begin(), more.end());
  }
  request.command = parse_options(usage, arguments);
  request.method.has_prepare = !request.execution.prepare.empty();
  check_server_options(request);
  return request;
}

}  // namespace allocswap
