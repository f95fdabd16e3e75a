#include "launcher/run/metrics_server.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "launcher/system/environment.h"
#include "launcher/system/own_files.h"
#include "launcher/system/spawn.h"
#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {

std::optional<ListenAddress> ListenAddress::parse(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const size_t colon = text.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  const std::string_view port = text.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(":/") != std::string_view::npos || !to_number(port)) {
    fail("--listen: '", text, "' is not [HOST]:PORT; write one such as :9100, 0.0.0.0:9100 or [::1]:9100");
  }
  return ListenAddress{host.empty() ? "127.0.0.1" : std::string(host),
                       static_cast<int>(parse_integer(port, "--listen: the port", 1, UINT16_MAX))};
}

// The server writes its failure, or closes its standard output with none.
MetricsServer::MetricsServer(const ListenAddress& address, const Recording& recording) {
  const Command command{own_file("allocswap-serve"),
                        {"allocswap-serve", address.host, cat(address.port), cat(recording.descriptor())},
                        Environment::inherited().entries()};
  Pipe answer = make_pipe();
  const pid_t server = start_child([&] {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int number : {STDOUT_FILENO, STDERR_FILENO}) dup2(answer.write_end.get(), number);
    close_descriptors_if(
        [&](int number) { return number > STDERR_FILENO && number != recording.descriptor(); });
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    fcntl(recording.descriptor(), F_SETFD, 0);
    execute(command);
  });
  handle_ = adopt(static_cast<int>(syscall(SYS_pidfd_open, server, 0)));
  answer.write_end.reset();
  if (const std::string problem = read_all(answer.read_end.get()).value_or(""); !problem.empty()) {
    wait_for(server);
    fail(trimmed(replace_all(problem, "allocswap: ", "")));
  }
}

// Its port must be free for the next run.
MetricsServer::~MetricsServer() {
  siginfo_t ending{};
  if (syscall(SYS_pidfd_send_signal, handle_.get(), SIGKILL, nullptr, 0) == 0)
    waitid(P_PIDFD, handle_.get(), &ending, WEXITED);
}

}  // namespace allocswap
