#include "launcher/run/service_manager.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <csignal>
#include <span>

#include "launcher/system/environment.h"
#include "launcher/system/process_tree.h"
#include "launcher/system/spawn.h"
#include "support/error.h"
#include "support/terminal.h"

namespace allocswap {
namespace {

struct Message {
  std::string text;
  std::vector<Descriptor> files;
  pid_t sender = 0;
};

constexpr const char* kFolderStart = "allocswap-notify-";
constexpr size_t kMostFiles = 253;  // The kernel's limit.
struct alignas(cmsghdr) ControlBuffer
    : std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(kMostFiles * sizeof(int))> {};

// A leading '@' stands for the abstract namespace.
std::pair<sockaddr_un, socklen_t> address_of(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = path.copy(address.sun_path, sizeof address.sun_path);
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  return {address, offsetof(sockaddr_un, sun_path) + length};
}

// Empty once the socket is shut down and drained.
std::optional<Message> receive(int socket) {
  Message message{std::string(1 << 16, '\0'), {}};
  iovec text{message.text.data(), message.text.size()};
  ControlBuffer control;
  msghdr header{nullptr, 0, &text, 1, control.data(), sizeof control, 0};
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
  if (size < 0 || (size == 0 && header.msg_controllen == 0)) return std::nullopt;
  message.text.resize(size);
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    const std::span numbers(reinterpret_cast<int*>(CMSG_DATA(part)),
                            (part->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    if (part->cmsg_type == SCM_CREDENTIALS) message.sender = numbers[0];
    if (part->cmsg_type == SCM_RIGHTS)
      message.files = std::vector<Descriptor>(numbers.begin(), numbers.end());
  }
  return message;
}

// With no `path`, to the socket's peer.
void send(int socket, Message& message, const std::string& path = "") {
  auto [address, length] = address_of(path);
  iovec text{message.text.data(), message.text.size()};
  ControlBuffer control{};
  const size_t size = message.files.size() * sizeof(int);
  auto* const part = reinterpret_cast<cmsghdr*>(control.data());
  part->cmsg_len = CMSG_LEN(size), part->cmsg_level = SOL_SOCKET, part->cmsg_type = SCM_RIGHTS;
  for (auto* number = reinterpret_cast<int*>(CMSG_DATA(part)); const Descriptor& file : message.files)
    *number++ = file.get();
  const msghdr header{path.empty() ? nullptr : &address,
                      path.empty() ? 0 : length,
                      &text,
                      1,
                      control.data(),
                      size > 0 ? CMSG_SPACE(size) : 0,
                      0};
  TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL));
}

Descriptor datagram_socket() { return adopt(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)); }

// A run that was killed leaves a socket where nobody listens.
void remove_abandoned_folders(const std::string& place) {
  for (const std::string& name : list_directory(place)) {
    if (!name.starts_with(kFolderStart)) continue;
    const std::string folder = cat(place, "/", name), path = folder + "/notify";
    const auto [address, length] = address_of(path);
    struct stat found {};
    if (lstat(folder.c_str(), &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == geteuid() &&
        connect(datagram_socket().get(), reinterpret_cast<const sockaddr*>(&address), length) != 0 &&
        errno == ECONNREFUSED)
      unlink(path.c_str()), rmdir(folder.c_str());
  }
}

// Old files in /tmp get cleaned away, and the unit's own folders are the program's. Empty if there is no
// place.
std::string make_folder() {
  for (const char* place : {"/dev/shm", "/tmp"}) {
    remove_abandoned_folders(place);
    std::string folder = cat(place, "/", kFolderStart, "XXXXXX");
    // The program may change its user.
    if (mkdtemp(folder.data()) != nullptr) return chmod(folder.c_str(), 0711), folder;
  }
  return "";
}

bool is_our_descendant(pid_t pid) {
  for (auto status = read_process_status(pid); status; status = read_process_status(status->parent)) {
    if (status->parent == getpid()) return true;
  }
  return false;
}

}  // namespace

// LISTEN_PIDFDID is a second name for the process, which is checked only if it is there.
void inherit_service_variables(Strings& environment, pid_t launcher) {
  if (contains(environment, cat("LISTEN_PID=", launcher)))
    std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("LISTEN_PIDFDID="); });
  for (const char* name : {"LISTEN_PID=", "WATCHDOG_PID=", "SYSTEMD_EXEC_PID="})
    std::replace(environment.begin(), environment.end(), cat(name, launcher), cat(name, getpid()));
}

NotifyRelay::NotifyRelay(Strings& environment) : managers_address_(inherited_variable("NOTIFY_SOCKET")) {
  if (!managers_address_.starts_with('/') && !managers_address_.starts_with('@')) return;
  folder_ = make_folder();
  // With no name, the kernel picks one in the abstract namespace.
  auto [address, length] = address_of(folder_.empty() ? "" : folder_ + "/notify");
  Descriptor own = datagram_socket();
  std::array<int, 2> ends{};
  const int yes = 1;
  const bool is_bound =
      bind(own.get(), reinterpret_cast<sockaddr*>(&address), std::exchange(length, sizeof address)) == 0;
  if (!is_bound || getsockname(own.get(), reinterpret_cast<sockaddr*>(&address), &length) != 0 ||
      setsockopt(own.get(), SOL_SOCKET, SO_PASSCRED, &yes, sizeof yes) != 0 ||
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    warn(cat("cannot pass notifications on to systemd (", std::strerror(errno),
             "); the unit needs NotifyAccess=all"));
    return;
  }
  socket_ = std::move(own);
  const std::string path = folder_.empty() ? cat("@", &address.sun_path[1]) : address.sun_path;
  if (!folder_.empty()) chmod(path.c_str(), 0666);
  std::replace(environment.begin(), environment.end(), "NOTIFY_SOCKET=" + managers_address_,
               "NOTIFY_SOCKET=" + path);
  to_stand_in_ = adopt(ends[0]);
  const Descriptor far_end = adopt(ends[1]);
  stand_in_ = start_child([&] {
    prctl(PR_SET_NAME, "notify-relay");
    close_descriptors_if([&](int number) { return number != far_end.get(); });
    const Descriptor outlet = datagram_socket();
    while (auto message = receive(far_end.get())) send(outlet.get(), *message, managers_address_);
  });
}

void NotifyRelay::start(pid_t program) {
  if (is_needed()) thread_ = std::thread(&NotifyRelay::pass_on, this, program);
}

void NotifyRelay::pass_on(pid_t program) {
  const Descriptor outlet = datagram_socket();
  while (auto message = receive(socket_.get())) {
    const bool is_programs = message->sender == program;
    if (message->text.empty() || (!is_programs && !is_our_descendant(message->sender))) continue;
    Strings lines = split(message->text, "\n");
    const auto starts = [](const char* name) {
      return [name](const std::string& line) { return line.starts_with(name); };
    };
    if (contains(lines, cat("MAINPID=", program))) {
      std::erase_if(lines, starts("MAINPID"));
      message->text = cat(join(lines, "\n"), "\nMAINPID=", getpid());
    } else if (is_programs && std::any_of(lines.begin(), lines.end(), starts("MAINPID="))) {
      step_aside();
    }
    is_programs ? send(outlet.get(), *message, managers_address_) : send(to_stand_in_.get(), *message);
  }
}

void NotifyRelay::step_aside() {
  const std::string link = folder_ + "/link";
  if (!folder_.empty() && managers_address_.starts_with('/') &&
      symlink(managers_address_.c_str(), link.c_str()) == 0)
    has_stepped_aside_ = rename(link.c_str(), (folder_ + "/notify").c_str()) == 0;
}

NotifyRelay::~NotifyRelay() {
  shutdown(socket_.get(), SHUT_RD);
  if (thread_.joinable()) thread_.join();
  to_stand_in_.reset();
  if (stand_in_ != 0) wait_for(stand_in_);
  if (folder_.empty() || has_stepped_aside_) return;
  unlink((folder_ + "/notify").c_str());
  rmdir(folder_.c_str());
}

}  // namespace allocswap
