#include "launcher/run/server.h"

#include <algorithm>
#include <span>

#include <re2/re2.h>

#include "launcher/run/timed_run.h"
#include "launcher/system/port.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {

Readiness Readiness::parse(const std::string& text) {
  const std::string kind = lower_case(text.substr(0, 4));
  const std::string rest = text.size() > 4 ? text.substr(4) : "";
  if (kind == "tcp:")
    return {kTcp, static_cast<int>(parse_integer(rest, "--ready tcp:PORT", 1, 65535)), rest, nullptr};
  if (kind == "log:") return {kLog, 0, rest, compile_pattern(rest, "--ready")};
  if (kind == "cmd:" && !rest.empty()) return {kCommand, 0, rest, nullptr};
  fail("--ready: '", text, "' is not understood; write tcp:PORT, log:REGEX or cmd:COMMAND");
}

std::string expand_placeholder(std::string_view text, std::string_view placeholder, std::string_view value) {
  std::string expanded;
  for (size_t at = 0; (at = text.find(placeholder)) != std::string_view::npos;
       text.remove_prefix(at + placeholder.size()))
    expanded += cat(text.substr(0, at), at > 0 && text[at - 1] == '$' ? placeholder : value);
  return cat(expanded, text);
}

bool has_placeholder(std::string_view text, std::string_view placeholder) {
  return expand_placeholder(text, placeholder, "") != text;
}

Server::Server(RunPlan plan, const ServerOptions& options) : plan_(std::move(plan)), options_(options) {
  plan_.log_stdout = true;
  plan_.stop_signal = options.stop_signal;
  plan_.stop_timeout = options.stop_timeout;
  start();
}

std::string Server::expand(std::string_view text) const {
  if (!options_.side_by_side) return std::string(text);
  return expand_placeholder(expand_placeholder(text, kPortPlaceholder, cat(port_)), kFolderPlaceholder,
                            folder_ ? folder_->path() : "");
}

void Server::start() {
  run_.reset();
  daemons_of_prepare_.reset();
  failure.reset();
  died_ = false;
  RunPlan plan = plan_;
  if (options_.side_by_side) {
    port_ = free_port();
    if (has_placeholder(
            cat(join(plan.command.arguments, " "), options_.prepare, options_.ready, options_.load),
            kFolderPlaceholder))
      plan.claim = folder_.emplace().claim();
    // A line may have {dir} inside quotes or outside them, so no quoting would be right for both.
    if (folder_ && shell_quote(folder_->path()) != folder_->path())
      fail("{dir} would be '", folder_->path(),
           "', which a shell could misread; set TMPDIR to a plainer path");
    daemons_of_prepare_ = run_shell_hook("--prepare", expand(options_.prepare), plan.claim);
    for (std::string& argument : plan.command.arguments) argument = expand(argument);
  }
  ready_ = Readiness::parse(expand(options_.ready));
  if (ready_.kind == Readiness::kTcp && !options_.side_by_side && is_ready())
    fail("port ", ready_.port, " is already in use; stop what listens there, or choose another port");
  if (ready_.kind == Readiness::kCommand && !has_lost_its_port() && is_ready())
    fail(
        "the --ready command succeeds before the server has started; stop the other server, or mend the "
        "command");
  run_.emplace(plan).resume();
  started_ = now();
}

bool Server::is_ready() const {
  if (ready_.kind == Readiness::kTcp) return is_listening(ready_.port);
  if (ready_.kind == Readiness::kLog) return RE2::PartialMatch(run_->log(), *ready_.pattern);
  const RunResult probe = run_to_end({.command = Command::shell(ready_.text), .timeout = 5});
  return probe.wait_status == 0 && !probe.failure;
}

// The other program may have let go of it again, and then only the server's own words tell.
bool Server::has_lost_its_port() {
  if (!options_.side_by_side) return false;
  if (!run_) return has_other_listener(port_, {});
  return has_other_listener(port_, run_->members()) ||
         (failure && contains(lower_case(run_->log()), "already in use"));
}

void Server::await_readiness() {
  constexpr int kMostStarts = 5;
  for (int starts = 1;; ++starts, start()) {
    while (!is_ready() &&
           survives(ready_.kind == Readiness::kCommand ? 0.02 : 0.005, RunFailure::kEndedBeforeReady)) {
      if (now() - started_ > options_.ready_timeout)
        failure = {.kind = RunFailure::kNotReady, .seconds = options_.ready_timeout};
    }
    if (!has_lost_its_port()) return;
    if (starts == kMostStarts)
      fail("the server's port was in use ", kMostStarts,
           " times in a row; every port that it opens must be {port}, ", "and it must listen there itself\n",
           last_lines(run_->log(4096), 6));
  }
}

RunPlan Server::load_plan() const {
  return {.command = Command::shell(expand(options_.load)),
          .claim = folder_ ? folder_->claim() : -1,
          .log_stdout = true,
          .sample_interval = 1};
}

bool Server::survives(double seconds, RunFailure::Kind kind) {
  if (failure) return false;
  died_ = wait_for_end(*run_, seconds);
  if (died_) failure = {kind};
  return !died_;
}

double Server::await_rest() {
  constexpr double kLongestBacklog = 0.25;
  double last_seen = 0;
  const auto is_running = [](const ProcessStatus& member) { return running_threads(member) > 0; };
  for (const double start = now(); !never_rests_; usleep(100)) {
    const double before = now();
    const std::vector<ProcessStatus> members = run_->members();
    if (std::none_of(members.begin(), members.end(), is_running)) return last_seen;
    last_seen = before;
    never_rests_ = before - start > kLongestBacklog;
  }
  return 0;
}

// A daemon's remains get the signal too.
void Server::ask_to_stop() {
  if (!died_) kill(run_->pid(), options_.stop_signal);
  for (const ProcessStatus& member : died_ ? run_->members() : std::vector<ProcessStatus>())
    kill(member.pid, options_.stop_signal);
}

RunResult Server::finish(MemoryHistory& history) {
  for (const double deadline = now() + options_.stop_timeout;
       !run_->wait(deadline - now()) || !run_->members().empty(); usleep(5000)) {
    if (now() < deadline) continue;
    for (const ProcessStatus& member : run_->members()) kill(member.pid, SIGKILL);
    fail("the server did not stop within ", format_duration(options_.stop_timeout),
         " and was killed, so its data may need recovery; try another --stop-signal, or a longer "
         "--stop-timeout\n",
         last_lines(run_->log(4096), 6));
  }
  RunResult result = collect(*run_, 0);
  if (died_) failure->wait_status = result.wait_status;
  result.failure = failure;
  // Dying of the stop signal is how many servers stop.
  if (exit_code_of(result.wait_status) == 128 + options_.stop_signal) result.wait_status = 0;
  const MonitorReport& report = run_->abandon();
  for (const auto& [seconds, bytes] : std::span(report.curve).first(report.curve_size))
    history.curve.add(seconds, bytes);
  return result;
}

}  // namespace allocswap
