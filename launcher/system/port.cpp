#include "launcher/system/port.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "support/error.h"
#include "support/file.h"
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

// As the links in /proc/PID/fd name them.
std::set<std::string> listeners_on(int port) {
  std::set<std::string> sockets;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    // Listeners come first, and a load can leave tens of thousands of closed connections after them.
    for (const std::string& line : split(read_file(table, 128 * kKiB).value_or(""), "\n")) {
      const Strings fields = split(line, " :");
      if (fields.size() > 13 && fields[5] == "0A" && std::strtol(fields[2].c_str(), nullptr, 16) == port)
        sockets.insert(cat("socket:[", fields[13], "]"));
    }
  }
  return sockets;
}

}  // namespace

bool is_listening(int port) {
  return connects(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}) ||
         connects(AF_INET6, sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback, 0});
}

int free_port() {
  const Descriptor holder = adopt(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  if (bind(holder.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      getsockname(holder.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0)
    fail_with_errno("cannot find a free port on 127.0.0.1");
  return ntohs(address.sin_port);
}

bool has_other_listener(int port, const std::vector<ProcessStatus>& owners) {
  std::set<std::string> sockets = listeners_on(port);
  for (const ProcessStatus& owner : owners) {
    const std::string folder = cat("/proc/", owner.pid, "/fd/");
    // A process that changed its user hides its descriptors.
    if (read_link(cat("/proc/", owner.pid, "/exe")).empty() && errno == EACCES) return false;
    for (const std::string& number : list_directory(folder)) sockets.erase(read_link(folder + number));
  }
  return !sockets.empty();
}

}  // namespace allocswap
