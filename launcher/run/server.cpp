#include "launcher/run/server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>

#include <re2/re2.h>

#include "launcher/run/timed_run.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

template <typename Address>
bool connects(int family, const Address& address) {
  const Descriptor probe = adopt(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{1, 0};
  setsockopt(probe.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool is_listening(int port) {
  return connects(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}) ||
         connects(AF_INET6, sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback, 0});
}

bool is_ready(const Readiness& ready, const MonitoredRun* server) {
  if (ready.kind == Readiness::kTcp) return is_listening(ready.port);
  if (ready.kind == Readiness::kLog)
    return server != nullptr && RE2::PartialMatch(server->log(), *ready.pattern);
  const RunResult probe = run_to_end({.command = Command::shell(ready.text), .timeout = 5});
  return probe.wait_status == 0 && !probe.failure;
}

// True if the last quarter of the load's time is well above the quarter before, and that above the one before
// it.
bool is_growing(const std::vector<MemoryPoint>& curve, double load_start, double load_end) {
  std::array<double, 4> highest{};
  for (const MemoryPoint& point : curve) {
    const double quarter = 4 * (point.seconds - load_start) / (load_end - load_start);
    if (quarter >= 0 && quarter < 4)
      highest[static_cast<size_t>(quarter)] = std::max(highest[static_cast<size_t>(quarter)], point.bytes);
  }
  return highest[1] > 0 && highest[2] > highest[1] &&
         highest[3] > std::max(highest[2] * 1.03, highest[2] + kMiB);
}

class ServerRun {
 public:
  ServerRun(const RunPlan& plan, const ServerOptions& options) : options_(options), server_(plan) {}

  RunResult run(double load_timeout, const PrintedMetrics& metrics) {
    server_.resume();
    const bool served = await_readiness() && apply_load(load_timeout, metrics) && idle();
    if (served) held_bytes_ = resident_bytes(server_.members());
    const double idled = now();
    stop();
    RunResult result = collect(server_, load_end_ - load_start_);
    result.metrics = metrics_;
    result.held_bytes = held_bytes_;
    result.use.peak_resident_bytes = std::max(result.use.peak_resident_bytes, held_bytes_);
    if (died_) failure_->wait_status = result.wait_status;
    result.failure = failure_;
    if (!load_log_.empty())
      result.log = cat("load: ", replace_all(load_log_, "\n", "\nload: "), "\n", result.log);
    // Dying of the stop signal is how many servers stop.
    if (exit_code_of(result.wait_status) == 128 + options_.stop_signal) result.wait_status = 0;

    auto history = std::make_shared<MemoryHistory>();
    const MonitorReport& report = server_.abandon();
    history->curve.assign(report.curve.begin(), report.curve.begin() + report.curve_size);
    std::erase_if(history->curve, [&](const MemoryPoint& point) { return point.seconds >= idled; });
    history->curve.push_back({idled, held_bytes_});
    history->growing = is_growing(history->curve, load_start_, load_end_);
    for (MemoryPoint& point : history->curve) point.seconds -= started_;
    result.history = std::move(history);
    return result;
  }

 private:
  bool survives(double seconds, RunFailure::Kind when) {
    died_ = wait_for_end(server_, seconds);
    if (died_) failure_ = {when};
    return !died_;
  }

  bool await_readiness() {
    while (!is_ready(*options_.ready, &server_)) {
      if (!survives(0.02, RunFailure::kEndedBeforeReady)) return false;
      if (now() - started_ < options_.ready_timeout) continue;
      failure_ = {.kind = RunFailure::kNotReady, .seconds = options_.ready_timeout};
      return false;
    }
    return true;
  }

  bool apply_load(double timeout, const PrintedMetrics& metrics) {
    MonitoredRun load({.command = Command::shell(options_.load), .log_stdout = true, .sample_interval = 1});
    load_start_ = now();
    load.resume();
    bool ended = false;
    while (!ended && now() - load_start_ < timeout && survives(0, RunFailure::kEndedUnderLoad))
      ended = wait_for_end(load, 0.1);
    load_end_ = now();
    const int status = load.abandon().wait_status;
    const std::string output = load.log();
    if (survives(status != 0 ? 0.1 : 0, RunFailure::kEndedUnderLoad)) {
      if (!ended) {
        failure_ = {.kind = RunFailure::kLoadTimeout, .seconds = timeout};
      } else if (status != 0) {
        failure_ = {RunFailure::kLoadStatus, status};
      } else {
        failure_ = read_metrics(metrics, output, metrics_);
      }
    }
    if (failure_) load_log_ = last_lines(output, 6);
    return !failure_;
  }

  bool idle() { return survives(options_.idle, RunFailure::kEndedWhileIdle); }

  void stop() {
    if (!died_) kill(server_.pid(), options_.stop_signal);
    const double deadline = now() + options_.stop_timeout;
    // A daemon's remains get the signal too.
    for (const ProcessStatus& member : died_ ? server_.members() : std::vector<ProcessStatus>())
      kill(member.pid, options_.stop_signal);
    while (!wait_for_end(server_, deadline - now()) || !server_.members().empty()) {
      if (now() < deadline) {
        usleep(5000);
        continue;
      }
      for (const ProcessStatus& member : server_.members()) kill(member.pid, SIGKILL);
      fail("the server did not stop within ", format_duration(options_.stop_timeout),
           " and was killed, so its data may need recovery; try another --stop-signal, or a longer "
           "--stop-timeout\n",
           last_lines(server_.log(4096), 6));
    }
  }

  const ServerOptions& options_;
  MonitoredRun server_;
  double started_ = now(), load_start_ = 0, load_end_ = 0, held_bytes_ = 0;
  std::vector<double> metrics_;
  std::optional<RunFailure> failure_;
  std::string load_log_;
  bool died_ = false;
};

}  // namespace

Readiness Readiness::parse(const std::string& text) {
  const std::string kind = lower_case(text.substr(0, 4));
  const std::string rest = text.size() > 4 ? text.substr(4) : "";
  if (kind == "tcp:")
    return {kTcp, static_cast<int>(parse_integer(rest, "--ready tcp:PORT", 1, 65535)), rest, nullptr};
  if (kind == "log:") return {kLog, 0, rest, compile_pattern(rest, "--ready")};
  if (kind == "cmd:" && !rest.empty()) return {kCommand, 0, rest, nullptr};
  fail("--ready: '", text, "' is not understood; write tcp:PORT, log:REGEX or cmd:COMMAND");
}

RunResult run_server(RunPlan server, const ServerOptions& options, const PrintedMetrics& metrics) {
  if (is_ready(*options.ready, nullptr)) {
    if (options.ready->kind == Readiness::kTcp)
      fail("port ", options.ready->port,
           " is already in use; stop what listens there, or choose another port");
    fail(
        "the --ready command succeeds before the server has started; stop the other server, or mend the "
        "command");
  }
  server.log_stdout = true;
  server.stop_signal = options.stop_signal;
  server.stop_timeout = options.stop_timeout;
  return ServerRun(server, options).run(server.timeout, metrics);
}

}  // namespace allocswap
