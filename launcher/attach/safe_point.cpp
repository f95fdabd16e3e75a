#include "launcher/attach/safe_point.h"

#include <elfutils/libdwfl.h>
#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <random>

#include "launcher/attach/system_calls.h"
#include "launcher/backend/library.h"
#include "launcher/system/process_tree.h"
#include "profiler/recording/layout.h"
#include "shim/loader/settings.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr Dwfl_Callbacks kNoDebugFiles{
    .find_elf = nullptr,
    .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word,
                         char**) { return -1; },
    .section_address = nullptr,
    .debuginfo_path = nullptr};

constexpr std::array kHarmlessToInterrupt{"select",      "pselect",         "poll",     "ppoll",
                                          "epoll_wait",  "epoll_pwait",     "pause",    "sigsuspend",
                                          "sigprocmask", "pthread_sigmask", "nanosleep"};

// Neither malloc nor the loader ever waits in one of these, and a stop cannot cut one short, as it can a
// write.
bool is_plain_wait(long call) {
  return is_among(call, {SYS_read,
                         SYS_readv,
                         SYS_recvfrom,
                         SYS_recvmsg,
                         SYS_accept,
                         SYS_accept4,
                         kPollCall,
                         SYS_ppoll,
                         kSelectCall,
                         SYS_pselect6,
                         kEpollCall,
                         SYS_epoll_pwait,
                         SYS_epoll_pwait2,
                         SYS_clock_nanosleep,
                         SYS_nanosleep,
                         SYS_restart_syscall,
                         kPauseCall,
                         SYS_rt_sigsuspend,
                         SYS_wait4,
                         SYS_waitid,
                         SYS_msgrcv,
                         SYS_semop,
                         SYS_semtimedop,
                         SYS_flock,
                         SYS_rt_sigtimedwait,
                         SYS_io_uring_enter});
}

// A stop makes these fail, and we must start them anew.
bool fails_at_stop(long call) {
  return is_among(call, {kEpollCall, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_semop, SYS_semtimedop,
                         SYS_rt_sigtimedwait, SYS_io_uring_enter});
}

// It would return with the part that has come.
bool waits_for_all(const KernelCall& call) {
  return is_among(call.number, {SYS_recvfrom, SYS_recvmsg}) &&
         (call.arguments[call.number == SYS_recvmsg ? 2 : 3] & MSG_WAITALL) != 0;
}

}  // namespace

SafePoints::SafePoints(const RunningProcess& process)
    : process_(process), unwinder_(dwfl_begin(&kNoDebugFiles), dwfl_end) {
  for (const LoadedFile& file : process.files()) {
    const std::optional<ElfFile> content = file.open();
    if (content && file.is_program && content->defines("malloc")) throw Refusal{Refusal::kUnknownAllocator};
    if (base_name(file.path) == settings::kDirectLibrary) throw Refusal{Refusal::kDirectCalls};
    if (file.is_libc()) {
      special_files_.emplace_back(&file, kLibc);
    } else if (file.is_loader() || recording::is_own_library(file.path) || !content ||
               (content->defines("malloc") || identify_allocator(*content) != nullptr)) {
      special_files_.emplace_back(&file, kLocking);
    }
    Dwfl_Module* module =
        dwfl_report_elf(unwinder_.get(), file.path.c_str(), file.source.c_str(), -1, file.start, false);
    if (Dwarf_Addr bias = 0; module != nullptr) dwfl_module_eh_cfi(module, &bias);
  }
  dwfl_report_end(unwinder_.get(), nullptr, nullptr);
  if (dwfl_linux_proc_attach(unwinder_.get(), process.pid(), true) != 0) throw Refusal{Refusal::kEnded};
}

SafePoints::Risk SafePoints::risk_of_stopping(pid_t thread, bool has_company, bool may_restart) {
  const char state = read_process_status(thread).value_or(ProcessStatus{}).state;
  if (state == 'T') throw Refusal{Refusal::kStopped};
  if (state == 't') throw Refusal{Refusal::kTraced, static_cast<int>(status_number(thread, "TracerPid"))};
  // "running", or the call's number, its arguments, the stack pointer and the address of its code.
  const Strings words = split(read_file(cat("/proc/", thread, "/syscall")).value_or(""), " ");
  // It may be about to begin any call.
  if (state == 'R' || words.size() == 1) return kIfRunning;
  if (state != 'S' || words.size() < 9) return kTooGreat;
  const auto number = [](const std::string& word) { return std::strtoull(word.c_str(), nullptr, 0); };
  const auto call = static_cast<long>(number(words[0]));
  Wait wait{{call}, number(words[8])};
  std::transform(&words[1], &words[7], wait.call.arguments.begin(), number);
  if ((!is_plain_wait(call) && call != SYS_futex) || waits_for_all(wait.call)) return kTooGreat;
  if ((!may_restart || !goes_on_by_restart(call)) && has_time_limit(process_, wait.call) &&
      !(can_shorten(process_, wait) && seconds_asleep(thread))) {
    // A wait that has only just begun loses nothing.
    const long waits = count_waits(thread);
    if (std::exchange(earlier_waits_.try_emplace(thread, waits).first->second, waits) == waits)
      return kTooGreat;
  }
  // An ignored signal for a traced thread, such as SIGCHLD, is not dropped but wakes another thread.
  const bool gets_signals =
      thread == process_.pid() || is_among(call, {SYS_wait4, SYS_waitid}) ||
      !read_file(cat("/proc/", thread, "/task/", thread, "/children"), 1).value_or("").empty();
  if (has_company && gets_signals) return kIfRunning;
  return fails_at_stop(call) || call == SYS_restart_syscall ? kIfWeDie : kNoRisk;
}

std::vector<pid_t> SafePoints::candidates(double waited, bool may_restart) {
  constexpr size_t kMostThreads = 64;
  constexpr std::array kWaitsBeforeRisk{0.0, 0.25, 0.5};
  map_ = read_address_space(process_.pid());
  Strings threads = list_directory(cat("/proc/", process_.pid(), "/task"));
  if (map_.empty()) throw Refusal{Refusal::kEnded};
  std::shuffle(threads.begin(), threads.end(), std::random_device());
  threads.resize(std::min(threads.size(), kMostThreads));
  std::multimap<Risk, pid_t> by_risk;
  for (const std::string& name : threads) {
    const auto thread = static_cast<pid_t>(to_number(name).value_or(0));
    by_risk.emplace(risk_of_stopping(thread, threads.size() > 1, may_restart), thread);
  }
  std::vector<pid_t> chosen;
  for (const auto& [risk, thread] : by_risk) {
    // A lone thread is the best that there will be.
    if (risk != kTooGreat && (waited >= kWaitsBeforeRisk.at(risk) || threads.size() == 1))
      chosen.push_back(thread);
  }
  return chosen;
}

SafePoints::Code SafePoints::code_at(uint64_t address) const {
  const auto file = std::find_if(special_files_.begin(), special_files_.end(),
                                 [&](const auto& entry) { return entry.first->holds(address); });
  return file != special_files_.end() ? file->second : kProgram;
}

// From the innermost frame out, as far as it can be followed. It leaves out libc's part in a signal that came
// at a harmless moment: PostgreSQL forks its workers in a handler, and they never leave it.
std::vector<SafePoints::Code> SafePoints::read_stack(pid_t thread) const {
  std::vector<uint64_t> addresses;
  const auto take = [](Dwfl_Frame* frame, void* list) {
    constexpr size_t kMostFrames = 400;
    auto& found = *static_cast<std::vector<uint64_t>*>(list);
    if (Dwarf_Addr address = 0; dwfl_frame_pc(frame, &address, nullptr)) found.push_back(address);
    return found.size() < kMostFrames ? int{DWARF_CB_OK} : int{DWARF_CB_ABORT};
  };
  dwfl_getthread_frames(unwinder_.get(), thread, take, &addresses);
  std::vector<Code> stack;
  for (auto frame = addresses.begin(); frame != addresses.end(); ++frame) {
    // We cannot follow the kernel's own code, which on Arm is what a handler returns to.
    if (const Mapping* mapping = mapping_at(*frame); mapping != nullptr && mapping->name == "[vdso]")
      return {kLocking};
    if (*frame == process_.sigreturn_code() && frame != addresses.begin()) {
      const auto caller =
          std::find_if(frame, addresses.end(), [&](uint64_t address) { return code_at(address) != kLibc; });
      const auto is_called = [&](const char* name) { return process_.is_in_libc_function(caller[-1], name); };
      if (caller != addresses.end() &&
          (caller == frame + 1 ||
           std::any_of(kHarmlessToInterrupt.begin(), kHarmlessToInterrupt.end(), is_called)))
        frame = caller;
    }
    stack.push_back(code_at(*frame));
  }
  if (addresses.empty()) return stack;
  // A library that was loaded a moment ago may have been called by anything. Generated code was not.
  const Mapping* last = mapping_at(addresses.back());
  if ((last == nullptr || !last->name.empty()) &&
      dwfl_addrmodule(unwinder_.get(), addresses.back()) == nullptr)
    stack.back() = kLocking;
  return stack;
}

const Mapping* SafePoints::mapping_at(uint64_t address) const {
  const auto mapping = std::partition_point(map_.begin(), map_.end(),
                                            [&](const Mapping& each) { return each.end <= address; });
  return mapping != map_.end() && mapping->start <= address ? &*mapping : nullptr;
}

// Neighbouring stacks may share a mapping, but libc's record of a thread has the start of its stack, the size
// and the size of its guard, in that order. The record lies inside that block. The result is above the stack
// pointer where that is on another stack, such as a coroutine's.
uint64_t SafePoints::lowest_stack_address(const BorrowedThread& thread) const {
  constexpr uint64_t kLargestStack = 64 * kGiB;
  const uint64_t top = thread.registers().stack(), size = process_.thread_record_size();
  const uint64_t record = thread.registers().thread_record(size);
  const std::string bytes = process_.read(record, size);
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const auto [start, length, guard] = ElfView::read<std::array<uint64_t, 3>>(bytes, at);
    if (start <= top && top < record && record - start < length && length < kLargestStack && guard < length)
      return start + guard;
  }
  return UINT64_MAX;
}

bool SafePoints::has_room(const BorrowedThread& thread) const {
  constexpr uint64_t kNeeded = 64 * kKiB;
  const uint64_t top = thread.registers().stack();
  const Mapping* mapping = mapping_at(top);
  if (mapping == nullptr) return false;
  // A runtime may add guards of its own, and the kernel refuses to read even those that are no mapping.
  if (mapping->name != "[stack]") {
    return std::max(lowest_stack_address(thread), mapping->start) < top - kNeeded &&
           read_memory(process_.pid(), top - kNeeded, kNeeded).size() == kNeeded;
  }
  rlimit limit{8 * kMiB, 0};
  prlimit(process_.pid(), RLIMIT_STACK, nullptr, &limit);
  return mapping->end - top + kNeeded < limit.rlim_cur;
}

bool SafePoints::is_safe(const BorrowedThread& thread) const {
  if (!has_room(thread) || thread.is_in_restartable_sequence() || process_.is_loader_busy()) return false;
  const std::vector<Code> stack = read_stack(thread.id());
  const auto program = std::find(stack.begin(), stack.end(), kProgram);
  if (program == stack.end() || std::count(stack.begin(), stack.end(), kLocking) > 0) return false;
  // Two frames of libc start a thread, and one of the program's lies beyond those of the main thread. Any
  // others are libc calling back, as from a signal, from exit, or from fork.
  const auto root = std::find(program, stack.end(), kLibc);
  if (stack.end() - root > 3 || std::count(root, stack.end(), kLibc) > 2) return false;
  if (program == stack.begin()) return true;
  // libc's locks wait on a plain futex, and its condition variables on one with a bitset.
  const auto [call, arguments] = thread.registers().system_call();
  const bool waits_plainly =
      is_plain_wait(call) || (call == SYS_futex && (arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
  // A lone frame is the program's own call of a function such as write.
  return (thread.registers().is_waiting() && waits_plainly) || (call >= 0 && program == stack.begin() + 1);
}

}  // namespace allocswap
