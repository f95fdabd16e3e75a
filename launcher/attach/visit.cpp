#include "launcher/attach/visit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "launcher/attach/call_filter.h"
#include "launcher/attach/register_set.h"
#include "launcher/attach/safe_point.h"
#include "launcher/system/own_files.h"
#include "launcher/system/process_tree.h"
#include "shim/attach/visit.h"
#include "support/clock.h"
#include "support/error.h"

namespace allocswap {
namespace {

using Files = std::array<int, 2>;  // The library and the recording.

// What our calls point to.
struct Scratch {
  Files sockets{-1, -1};
  msghdr message{};
  // A cmsghdr and its data.
  size_t rights = CMSG_LEN(sizeof(Files));
  int level = SOL_SOCKET, type = SCM_RIGHTS;
  Files received{-1, -1};
  VisitRequest request;
  std::array<char, 64> path{};
};
static_assert(sizeof(Scratch) <= BorrowedThread::kScratchBytes);
static_assert(offsetof(Scratch, received) == offsetof(Scratch, rights) + CMSG_LEN(0));

// 0 if the library is not loaded.
uint64_t find_entry(const RunningProcess& process) {
  for (const LoadedFile& file : read_loaded_files(process.pid())) {
    if (base_name(file.path) == kVisitorLibrary)
      return file.start + process.read<Elf64_Ehdr>(file.start).e_entry;
  }
  return 0;
}

// The calls of one visit.
class RemoteCalls {
 public:
  RemoteCalls(const RunningProcess& process, BorrowedThread& thread)
      : process_(process), thread_(thread), at_(thread.scratch()) {
    Scratch scratch;
    scratch.message.msg_control = reinterpret_cast<void*>(at_ + offsetof(Scratch, rights));
    scratch.message.msg_controllen = CMSG_SPACE(sizeof(Files));
    process.write_value(at_, scratch);
  }

  VisitRequest::Outcome begin_recording(uint64_t entry, const Files& own) {
    const Files files = hand_over(own);
    const int error = entry == 0 ? load(files[0]) : 0;
    if (entry == 0) entry = find_entry(process_);
    const VisitRequest::Outcome outcome = entry != 0 ? ask(entry, files[1]) : VisitRequest::kCannotRecord;
    close_all(files);
    if (entry == 0) throw Refusal{Refusal::kCannotLoad, error};
    return outcome;
  }

  VisitRequest::Outcome ask(uint64_t entry, int recording) {
    process_.write_value(at_ + offsetof(Scratch, request), VisitRequest{.recording = recording});
    thread_.call(entry, {at_ + offsetof(Scratch, request)});
    return process_.read<Scratch>(at_).request.outcome;
  }

 private:
  void call(std::string_view function, const CallArguments& arguments) {
    thread_.call(process_.libc_function(function), arguments);
  }

  // libc's close and recvmsg would act on a request to cancel the thread.
  void close_all(const Files& files) {
    for (const int file : files) {
      if (file >= 0) call("syscall", {SYS_close, static_cast<uint64_t>(file)});
    }
  }

  // Over a socket that it makes itself, since it may see none of our files.
  Files hand_over(const Files& own) {
    call("socketpair", {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, at_ + offsetof(Scratch, sockets)});
    const Files sockets = process_.read<Scratch>(at_).sockets;
    if (sockets[0] < 0) throw Refusal{Refusal::kCannotLoad, thread_.read_errno()};
    const Descriptor sender = process_.copy_descriptor(sockets[0]);
    Scratch sent{.received = own, .request = {}};
    sent.message.msg_control = &sent.rights;
    sent.message.msg_controllen = CMSG_SPACE(sizeof own);
    const int error = sender && sendmsg(sender.get(), &sent.message, MSG_DONTWAIT) == 0 ? 0 : errno;
    if (error == 0) {
      call("syscall", {SYS_recvmsg, static_cast<uint64_t>(sockets[1]), at_ + offsetof(Scratch, message),
                       MSG_DONTWAIT | MSG_CMSG_CLOEXEC});
    }
    close_all(sockets);
    if (error != 0) throw Refusal{Refusal::kForbidden, error};
    const Files files = process_.read<Scratch>(at_).received;
    if (files[1] >= 0) return files;
    close_all(files);
    throw Refusal{Refusal::kCannotLoad, EMFILE};
  }

  // Returns errno. The path is padded, so that the library can write its name over it.
  int load(int library) {
    process_.write(at_ + offsetof(Scratch, path), cat("/proc/self/fd/./././././././", library));
    // dlopen would free the thread's last error, which the program may still read.
    const uint64_t last_error = thread_.address_of("__libc_dlerror_result");
    const auto own_error = process_.read<uint64_t>(last_error);
    process_.write_value(last_error, uint64_t{0});
    call("dlopen", {at_ + offsetof(Scratch, path), RTLD_NOW});
    const int error = thread_.read_errno();
    for (int times = 0; times < 2 && process_.read<uint64_t>(last_error) != 0; ++times) call("dlerror", {});
    process_.write_value(last_error, own_error);
    return error;
  }

  const RunningProcess& process_;
  BorrowedThread& thread_;
  uint64_t at_;
};

class Visit {
 public:
  Visit(pid_t pid, const std::optional<Files>& files, double& longest_pause)
      : process_(pid),
        files_(files),
        longest_pause_(longest_pause),
        must_try_filters_(has_own_call_filters(pid)) {
    if (has_shadow_stack(pid)) throw Refusal{Refusal::kShadowStack};
  }

  void make(Patience patience) {
    constexpr useconds_t kBetweenTries = 2'000;
    for (int tries = 0; tries < 3 || now() < patience.until; ++tries, usleep(kBetweenTries)) {
      for (const pid_t thread : safe_points_.candidates(now() - patience.since, !must_try_filters_)) {
        const VisitRequest::Outcome outcome = try_with(thread);
        if (outcome == VisitRequest::kDone) return;
        if (outcome == VisitRequest::kStillBusy) continue;
        throw Refusal{outcome == VisitRequest::kAlreadyWatched     ? Refusal::kAlreadyWatched
                      : outcome == VisitRequest::kUnknownAllocator ? Refusal::kUnknownAllocator
                      : outcome == VisitRequest::kCannotRecord     ? Refusal::kCannotRecord
                                                                   : Refusal::kOtherVersion};
      }
    }
    throw Refusal{Refusal::kNoSafeMoment};
  }

 private:
  VisitRequest::Outcome try_with(pid_t id) {
    const uint64_t entry = find_entry(process_);
    if (entry == 0 && !files_) return VisitRequest::kDone;
    if (process_.is_loader_busy()) return VisitRequest::kStillBusy;
    const double started = now();
    VisitRequest::Outcome outcome = VisitRequest::kStillBusy;
    if (BorrowedThread thread(process_, id); !thread.stop(!must_try_filters_)) {
      return outcome;
    } else if (must_try_filters_) {
      if (!filters_allow_visit(id)) throw Refusal{Refusal::kSystemCallFilter};
      must_try_filters_ = false;
    } else if (safe_points_.is_safe(thread)) {
      RemoteCalls calls(process_, thread);
      outcome = files_ ? calls.begin_recording(entry, *files_) : calls.ask(entry, -1);
    }
    longest_pause_ = std::max(longest_pause_, now() - started);
    return outcome;
  }

  RunningProcess process_;
  SafePoints safe_points_{process_};
  std::optional<Files> files_;
  double& longest_pause_;
  bool must_try_filters_;
};

VisitResult visit(pid_t pid, const std::optional<Files>& files, Patience patience) {
  // For a moment after exec, a process has no libc.
  constexpr int kTries = 5;
  constexpr useconds_t kLoading = 10'000;
  VisitResult result;
  for (int tries = 0; tries < kTries; ++tries, usleep(kLoading)) {
    try {
      result.refusal = {};
      Visit(pid, files, result.longest_pause).make(patience);
    } catch (const Refusal& refusal) {
      result.refusal = refusal;
    }
    const Refusal::Kind kind = result.refusal.kind;
    if ((kind != Refusal::kEnded && kind != Refusal::kNoGlibc) || !read_process_status(pid)) break;
  }
  result.refusal.pid = pid;
  return result;
}

}  // namespace

Descriptor copy_visitor_library() {
  const std::string path = own_file(kVisitorLibrary);
  const std::optional<std::string> bytes = read_file(path);
  // With the slash, its name in a list of mappings ends as a path does.
  Descriptor copy = adopt(memfd_create(cat("/", kVisitorLibrary).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // One process must not be able to change the code of another.
  if (!bytes || !copy || !write_all(copy.get(), *bytes) ||
      fcntl(copy.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
    fail_with_errno("cannot copy '", path, "'");
  return copy;
}

VisitResult begin_recording_in(pid_t pid, int library, int recording, Patience patience) {
  return visit(pid, Files{library, recording}, patience);
}

VisitResult end_recording_in(pid_t pid, Patience patience) { return visit(pid, std::nullopt, patience); }

std::vector<uint64_t> read_registers(pid_t pid, pid_t thread) {
  try {
    const RunningProcess process(pid);
    BorrowedThread borrowed(process, thread);
    const std::string bytes = borrowed.stop(true) ? read_register_set(thread, NT_PRSTATUS).value_or("") : "";
    std::vector<uint64_t> words(bytes.size() / sizeof(uint64_t));
    for (size_t index = 0; index < words.size(); ++index)
      words[index] = ElfView::read<uint64_t>(bytes, index * sizeof(uint64_t));
    return words;
  } catch (const Refusal&) {
    return {};
  }
}

}  // namespace allocswap
