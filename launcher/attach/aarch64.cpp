// At a stop on its way out of a system call, this kernel has forgotten the call already. If it is to go on,
// the thread stands before the instruction again. So the code around the thread must tell.
#include <elf.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <ucontext.h>

#include <csignal>

#include "launcher/attach/processor.h"
#include "launcher/attach/register_set.h"
#include "launcher/system/memory_map.h"
#include "shim/children/elf_view.h"
#include "support/file.h"

namespace allocswap {
namespace {

constexpr uint32_t kSupervisorCall = 0xd4000001;
constexpr size_t kCallNumber = 8, kLink = 30;
constexpr long kStreamingVectors = 0x40b;

// What starts ptrace's scalable vectors. They are in use if the lowest flag is set.
struct ScalableHeader {
  uint32_t size, most_size;
  uint16_t length, most_length, flags, unused;
};

std::optional<std::string> scalable_vectors_in_use(pid_t thread, long kind) {
  const std::string bytes = read_register_set(thread, kind).value_or("");
  const auto header = ElfView::read<ScalableHeader>(bytes, 0);
  return (header.flags & 1) != 0 ? std::optional(bytes.substr(0, header.size)) : std::nullopt;
}

// `vectors` are the plain ones, and then any scalable ones.
std::string records_for(std::string_view vectors) {
  const auto plain = ElfView::read<user_fpsimd_struct>(vectors, 0);
  fpsimd_context first{{FPSIMD_MAGIC, sizeof first}, plain.fpsr, plain.fpcr, {}};
  std::memcpy(first.vregs, plain.vregs, sizeof first.vregs);
  std::string records(raw_bytes(first));
  vectors.remove_prefix(sizeof plain);
  if (vectors.empty()) return records;
  sve_context second{};
  second.vl = ElfView::read<ScalableHeader>(vectors, 0).length;
  second.head = {SVE_MAGIC,
                 static_cast<uint32_t>(SVE_SIG_CONTEXT_SIZE(sve_vq_from_vl(second.vl)) + 15) & ~15U};
  return cat(records, raw_bytes(second), vectors.substr(sizeof second, second.head.size - sizeof second));
}

}  // namespace

struct ThreadRegisters::Values : user_regs_struct {
  uint64_t thread_pointer, first_argument;
  int32_t replacing_call;  // For the one that it is entering, or -1.
  bool is_before_call, is_after_call;
};

bool ThreadRegisters::read(pid_t thread) {
  const auto general = read_register_set(thread, NT_PRSTATUS, sizeof(user_regs_struct));
  const auto pointer = read_register_set(thread, NT_ARM_TLS, sizeof(uint64_t));
  if (!general || !pointer) return false;
  const auto own = ElfView::read<user_regs_struct>(*general, 0);
  const auto is_call = [&](uint64_t address) {
    return static_cast<uint32_t>(ptrace(PTRACE_PEEKTEXT, thread, address, nullptr)) == kSupervisorCall;
  };
  values() = {
      own, ElfView::read<uint64_t>(*pointer, 0), own.regs[0], -1, is_call(own.pc), is_call(own.pc - 4)};
  return true;
}

bool ThreadRegisters::write(pid_t thread) const {
  return write_register_set(thread, NT_PRSTATUS, raw_bytes<user_regs_struct>(values())) &&
         write_register_set(thread, NT_ARM_SYSTEM_CALL, raw_bytes(values().replacing_call));
}

uint64_t ThreadRegisters::code() const { return values().pc; }
uint64_t ThreadRegisters::stack() const { return values().sp; }
uint64_t ThreadRegisters::thread_pointer() const { return values().thread_pointer; }
uint64_t ThreadRegisters::thread_record(uint64_t size) const { return values().thread_pointer - size; }

KernelCall ThreadRegisters::system_call() const {
  const Values& own = values();
  return {own.is_before_call || own.is_after_call ? static_cast<int>(own.regs[kCallNumber]) : -1,
          {own.first_argument, own.regs[1], own.regs[2], own.regs[3], own.regs[4], own.regs[5]}};
}

bool ThreadRegisters::is_waiting() const { return values().is_before_call; }

std::optional<long> ThreadRegisters::fresh_result(pid_t thread) {
  constexpr size_t kSignalFrameBytes = sizeof(siginfo_t) + sizeof(ucontext_t) + 64;
  Values& own = values();
  // A handler that has just returned to here leaves the same registers, and also its frame.
  if (!own.is_after_call || contains(read_memory(thread, own.sp - kSignalFrameBytes, kSignalFrameBytes),
                                     cat(raw_bytes(own.sp), raw_bytes(own.pc))))
    return std::nullopt;
  // The kernel still has the first argument, and /proc shows it while the thread seems to be in a call.
  write_register_set(thread, NT_ARM_SYSTEM_CALL, raw_bytes(static_cast<int32_t>(own.regs[kCallNumber])));
  const Strings words = split(read_file(cat("/proc/", thread, "/syscall")).value_or(""), " \n");
  write_register_set(thread, NT_ARM_SYSTEM_CALL, raw_bytes(own.replacing_call));
  if (words.size() != 9) return std::nullopt;
  own.first_argument = std::strtoull(words[1].c_str(), nullptr, 0);
  return own.regs[0];
}

void ThreadRegisters::set_result(long result) { values().regs[0] = result; }

void ThreadRegisters::call_anew(const KernelCall& call) {
  Values& own = values();
  if (!own.is_before_call) own.pc -= sizeof kSupervisorCall;
  own.is_before_call = true, own.is_after_call = false;
  own.regs[kCallNumber] = call.number;
  own.first_argument = call.arguments[0];
  std::copy(call.arguments.begin(), call.arguments.end(), own.regs);
}

bool ThreadRegisters::hides_how_wait_goes_on() const {
  const long call = system_call().number;
  return is_waiting() && (call == SYS_nanosleep || call == SYS_clock_nanosleep || call == SYS_futex);
}

void ThreadRegisters::go_on_with(long system_call) { values().regs[kCallNumber] = system_call; }

void ThreadRegisters::divert(uint64_t code, uint64_t stack) {
  values().replacing_call = SYS_getpid;
  values().pc = code;
  values().sp = stack;
}

void ThreadRegisters::prepare_call(uint64_t function, const CallArguments& arguments, const Frame& frame) {
  constexpr uint64_t kBranchType = 3 << 10;
  Values& own = values();
  std::copy(arguments.begin(), arguments.end(), own.regs);
  own.regs[kLink] = frame.sigreturn_code;
  own.pc = function;
  own.sp = frame.start;
  own.pstate &= ~kBranchType;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): x86-64 changes it.
ThreadRegisters::Frame ThreadRegisters::signal_frame(uint64_t top, std::string vectors, uint64_t signal_mask,
                                                     uint64_t sigreturn_code, long restarted_call) const {
  ucontext_t context{};
  context.uc_stack.ss_flags = -1;  // The kernel skips one that is not valid, and so the thread keeps its own.
  std::memcpy(&context.uc_sigmask, &signal_mask, sizeof signal_mask);
  mcontext_t& saved = context.uc_mcontext;
  std::memcpy(saved.regs, values().regs, sizeof saved.regs);
  if (restarted_call >= 0) saved.regs[kCallNumber] = restarted_call;
  saved.sp = values().sp;
  saved.pc = values().pc;
  saved.pstate = values().pstate;
  records_for(vectors).copy(reinterpret_cast<char*>(saved.__reserved), sizeof saved.__reserved);
  const uint64_t start = (top - sizeof(siginfo_t) - sizeof context) & ~uint64_t{15};
  return {start, start, sigreturn_code, cat(raw_bytes(siginfo_t{}), raw_bytes(context))};
}

std::optional<std::string> read_vectors(pid_t thread) {
  constexpr size_t kLongestInPlainFrame = 64;
  const std::optional<std::string> plain = read_register_set(thread, NT_PRFPREG, sizeof(user_fpsimd_struct));
  const std::string scalable = scalable_vectors_in_use(thread, NT_ARM_SVE).value_or("");
  if (!plain || ElfView::read<ScalableHeader>(scalable, 0).length > kLongestInPlainFrame ||
      scalable_vectors_in_use(thread, kStreamingVectors))
    return std::nullopt;
  return *plain + scalable;
}

bool write_vectors(pid_t thread, const std::string& vectors) {
  const std::string_view scalable = std::string_view(vectors).substr(sizeof(user_fpsimd_struct));
  return scalable.empty() ? write_register_set(thread, NT_PRFPREG, vectors)
                          : write_register_set(thread, NT_ARM_SVE, scalable);
}

// mov x8, #NUMBER
std::string instruction_naming(int32_t system_call) {
  return std::string(raw_bytes(0xd2800008 | static_cast<uint32_t>(system_call) << 5));
}

// adrp xN, PAGE; ldr xN, [xN, #OFFSET]
std::optional<uint64_t> decode_errno_slot(std::string_view code, uint64_t address) {
  std::optional<uint64_t> page;
  for (size_t at = 0; at < 32; at += sizeof(uint32_t)) {
    const auto word = ElfView::read<uint32_t>(code, at);
    if ((word & 0x9f000000) == 0x90000000) {
      const int64_t pages = int64_t{static_cast<int32_t>(word << 8) >> 13} * 4 + (word >> 29 & 3);
      page = ((address + at) & ~uint64_t{0xfff}) + pages * 0x1000;
    }
    if ((word & 0xffc00000) == 0xf9400000 && page) return *page + (word >> 10 & 0xfff) * sizeof(uint64_t);
  }
  return std::nullopt;
}

bool has_shadow_stack(pid_t thread) {
  constexpr uint64_t kGuardedControlStack = uint64_t{1} << 32;
  return (getauxval(AT_HWCAP) & kGuardedControlStack) != 0 &&
         contains(read_file(cat("/proc/", thread, "/smaps")).value_or(""), " ss ");
}

}  // namespace allocswap
