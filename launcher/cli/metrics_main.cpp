// allocswap-serve HOST PORT DESCRIPTOR: serves the recording in that descriptor over HTTP, for --listen.
// With the words of a Draw in place of the descriptor, it serves its parent's program.
//
// Each connection gets a process, with a deadline and a limit on its memory. So whatever a client sends or
// withholds, the kernel ends it, and nothing is left over.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <httplib.h>

#include "launcher/cli/options.h"
#include "launcher/live/metrics_server.h"
#include "launcher/report/prometheus.h"
#include "launcher/run/run_summary.h"
#include "launcher/system/spawn.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/export/report.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/own_limits.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr size_t kMostConnections = 16;
constexpr unsigned kSecondsForRequest = 5, kSecondsForAnswer = 60, kLongestDelta = 3600;
constexpr int64_t kBytesForRequest = 4 * kMiB, kBytesForAnswer = kGiB;

class ProcessForEach : public httplib::TaskQueue {
 public:
  // Later releases of the library ask whether the task was taken.
  using Taken = decltype(std::declval<httplib::TaskQueue&>().enqueue({}));

  explicit ProcessForEach(int listener) : listener_(listener), own_(list_directory("/proc/self/fd")) {
    std::erase_if(own_, [](const std::string& number) { return fcntl(std::stoi(number), F_GETFD) < 0; });
  }

  Taken enqueue(std::function<void()> serve_connection) override {
    while (waitpid(-1, nullptr, WNOHANG) > 0) --connections_;
    if (const pid_t child = connections_ < kMostConnections ? fork() : -1; child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      prctl(PR_SET_DUMPABLE, 0);
      close(listener_);
      limit_this_process(kSecondsForRequest, kBytesForRequest);
      std::set_new_handler([] { _exit(1); });
      serve_connection();
      _exit(0);
    } else if (child > 0) {
      ++connections_;
    }
    close_descriptors_if([&](int number) { return !contains(own_, cat(number)); });
    return static_cast<Taken>(true);
  }
  void shutdown() override {}

 private:
  int listener_;
  Strings own_;
  size_t connections_ = 0;
};

void refuse(httplib::Response& response, int status, const std::string& reason) {
  response.status = status;
  response.set_header("X-Go-Pprof", "1");  // `go tool pprof` then shows the reason.
  response.set_content(reason + "\n", "text/plain; charset=utf-8");
}

// The library hides the connection, but no other descriptor here can hang up.
void wait_while_connected(double seconds) {
  std::vector<pollfd> all;
  for (const std::string& name : list_directory("/proc/self/fd")) {
    if (const int number = std::stoi(name); fcntl(number, F_GETFD) >= 0)
      all.push_back({number, POLLRDHUP, 0});
  }
  if (poll(all.data(), all.size(), static_cast<int>(seconds * 1000)) > 0) _exit(0);
}

void serve_profile(const Recording& recording, const SiteMetric& shown, const httplib::Request& request,
                   httplib::Response& response) {
  if (recording.header().mode == recording::Mode::kCount)
    return refuse(response, 404, "--stats records no call stacks; use 'allocswap profile --listen'");
  const bool is_delta = request.has_param("seconds");
  const double seconds = to_number(request.get_param_value("seconds")).value_or(0);
  if (is_delta && !(seconds > 0 && seconds <= kLongestDelta))
    return refuse(response, 400, cat("seconds must be above 0, and at most ", kLongestDelta));
  limit_this_process(static_cast<unsigned>(seconds) + kSecondsForAnswer, kBytesForAnswer);
  Snapshot snapshot = read_live_sites(recording);
  if (is_delta) {
    wait_while_connected(seconds);
    const Snapshot earlier = std::exchange(snapshot, read_live_sites(recording));
    subtract(snapshot, earlier);
  }
  // As in Go, a whole profile has the time at which it was taken, and no duration.
  RunSummary summary = summarise(snapshot);
  summary.use.seconds = seconds;
  summary.start_time = static_cast<double>(std::time(nullptr));
  Symbolizer symbolizer;
  symbolizer.hold_files(snapshot);
  response.set_content(
      go_heap_profile(symbolizer.make_profile(std::move(snapshot), std::move(summary)), shown),
      "application/octet-stream");
}

// One of the two is there.
struct Subject {
  std::optional<Recording> recording;
  std::optional<SplitView> split;
};

void answer(const Subject& subject, const httplib::Request& request, httplib::Response& response) {
  const auto& [recording, split] = subject;
  if (request.method != "GET" && request.method != "HEAD") {
    response.set_header("Allow", "GET, HEAD");
    refuse(response, 405, "this server is read-only");
  } else if (request.path == "/metrics") {
    limit_this_process(kSecondsForRequest, kBytesForAnswer);
    if (recording) response.set_content(prometheus_text(read_live_figures(*recording)), kPrometheusType);
    if (split) response.set_content(prometheus_text(split->draw, split->read()), kPrometheusType);
  } else if (!recording) {
    refuse(response, 404, "--split records nothing, and serves only /metrics");
  } else if (request.path == "/debug/pprof/heap" || request.path == "/debug/pprof/allocs") {
    serve_profile(*recording, kSiteMetrics[request.path.ends_with("heap") ? 3 : 1], request, response);
  } else {
    refuse(response, 404, "allocswap serves /metrics, /debug/pprof/heap and /debug/pprof/allocs");
  }
}

int run_server(const Strings& arguments) {
  const auto draw =
      arguments.size() > 3 ? Draw::from_arguments({arguments.begin() + 2, arguments.end()}) : std::nullopt;
  const Subject subject{
      arguments.size() == 3 ? Recording::in_file(Descriptor(std::stoi(arguments[2]))) : std::nullopt,
      draw ? std::optional(SplitView(*draw, getppid())) : std::nullopt};
  if (!subject.recording && !subject.split) fail("this program is part of allocswap; run 'allocswap --help'");
  // It serves for as long as the program takes to stop, and the launcher then kills it.
  sigset_t all_but_alarm;
  sigfillset(&all_but_alarm);
  sigdelset(&all_but_alarm, SIGALRM);
  sigprocmask(SIG_SETMASK, &all_but_alarm, nullptr);
  for (const int number : {SIGALRM, SIGCHLD}) std::signal(number, SIG_DFL);
  // A hardened unit's filter kills for this call.
  if (prctl(PR_GET_SECCOMP) == 0) setpriority(PRIO_PROCESS, 0, std::max(getpriority(PRIO_PROCESS, 0), 10));

  httplib::Server server;
  int listener = -1;
  // The library's own choice, SO_REUSEPORT, would let two servers share a port.
  server.set_socket_options([&](int socket) {
    const int yes = 1;
    setsockopt(listener = socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_keep_alive_max_count(1);
  // Before routing, so that no request's body is ever read.
  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    answer(subject, request, response);
    return httplib::Server::HandlerResponse::Handled;
  });
  server.new_task_queue = [&] { return new ProcessForEach(listener); };
  if (!server.bind_to_port(arguments[0], std::stoi(arguments[1]))) {
    fail("cannot listen on port ", arguments[1], " of ", arguments[0], ": ",
         listener < 0 ? "no such host is known" : std::strerror(errno), "; give --listen another address");
  }
  write_all(STDOUT_FILENO, MetricsServer::kListening);
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) dup2(STDIN_FILENO, number);
  return server.listen_after_bind() ? 0 : 1;
}

}  // namespace
}  // namespace allocswap

int main(int argc, char** argv) { return allocswap::run_main(argc, argv, allocswap::run_server); }
