#include <cpuid.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <ucontext.h>

#include <csignal>
#include <tuple>

#include "launcher/attach/processor.h"
#include "launcher/attach/register_set.h"
#include "launcher/system/process_tree.h"
#include "shim/children/elf_view.h"

namespace allocswap {
namespace {

constexpr std::string_view kSystemCall = "\x0f\x05";
// Results by which the kernel tells itself to make a system call again.
constexpr long kRestartByFlag = -512, kRestartUnlessHandled = -514, kRestartWhereItWas = -516;

// ptrace gives room for every feature, but sigreturn refuses more than the thread is allowed to use.
void mark_for_sigreturn(std::string& vectors) {
  constexpr size_t kSoftwareBytes = 464, kFeaturesInUse = 512, kLeastSize = 576;
  const uint64_t features = ElfView::read<uint64_t>(vectors, kFeaturesInUse) | 3;
  uint32_t size = kLeastSize;
  for (unsigned feature = 2; feature < 63; ++feature) {
    unsigned length = 0, offset = 0, unused = 0;
    if ((features >> feature & 1) != 0) __cpuid_count(0xd, feature, length, offset, unused, unused);
    size = std::max(size, offset + length);
  }
  const _fpx_sw_bytes note{FP_XSTATE_MAGIC1, size + uint32_t{FP_XSTATE_MAGIC2_SIZE}, features, size, {}};
  vectors.resize(size);
  vectors.replace(kSoftwareBytes, sizeof note, raw_bytes(note));
  vectors += raw_bytes(uint32_t{FP_XSTATE_MAGIC2});
}

}  // namespace

struct ThreadRegisters::Values : user_regs_struct {};

bool ThreadRegisters::read(pid_t thread) { return ptrace(PTRACE_GETREGS, thread, nullptr, &values()) == 0; }
bool ThreadRegisters::write(pid_t thread) const {
  return ptrace(PTRACE_SETREGS, thread, nullptr, &values()) == 0;
}

uint64_t ThreadRegisters::code() const { return values().rip; }
uint64_t ThreadRegisters::stack() const { return values().rsp; }
uint64_t ThreadRegisters::thread_pointer() const { return values().fs_base; }
uint64_t ThreadRegisters::thread_record(uint64_t /*size*/) const { return values().fs_base; }

KernelCall ThreadRegisters::system_call() const {
  const Values& own = values();
  return {static_cast<long>(own.orig_rax), {own.rdi, own.rsi, own.rdx, own.r10, own.r8, own.r9}};
}

bool ThreadRegisters::is_waiting() const {
  const auto result = static_cast<long>(values().rax);
  return system_call().number >= 0 && result <= kRestartByFlag && result >= kRestartWhereItWas;
}

std::optional<long> ThreadRegisters::fresh_result(pid_t /*thread*/) {
  return system_call().number >= 0 && !is_waiting() ? std::optional<long>(values().rax) : std::nullopt;
}

void ThreadRegisters::set_result(long result) { values().rax = result; }

void ThreadRegisters::call_anew(const KernelCall& call) {
  Values& own = values();
  own.orig_rax = call.number;
  own.rax = kRestartUnlessHandled;
  std::tie(own.rdi, own.rsi, own.rdx, own.r10, own.r8, own.r9) = std::tuple_cat(call.arguments);
}

bool ThreadRegisters::hides_how_wait_goes_on() const { return false; }
void ThreadRegisters::go_on_with(long system_call) { values().orig_rax = system_call; }

void ThreadRegisters::divert(uint64_t code, uint64_t stack) {
  values().orig_rax = SYS_getpid;
  values().rip = code;
  values().rsp = stack;
}

void ThreadRegisters::prepare_call(uint64_t function, const CallArguments& arguments, const Frame& frame) {
  constexpr uint64_t kTrapFlag = 1 << 8, kDirectionFlag = 1 << 10, kAlignmentFlag = 1 << 18;
  Values& own = values();
  own.orig_rax = -1;
  own.rip = function;
  own.rsp = frame.start;
  std::tie(own.rdi, own.rsi, own.rdx, own.rcx) = std::tuple_cat(arguments);
  own.eflags &= ~(kTrapFlag | kDirectionFlag | kAlignmentFlag);
}

ThreadRegisters::Frame ThreadRegisters::signal_frame(uint64_t top, std::string vectors, uint64_t signal_mask,
                                                     uint64_t sigreturn_code, long restarted_call) const {
  mark_for_sigreturn(vectors);
  const uint64_t vectors_at = (top - vectors.size()) & ~uint64_t{63};
  const uint64_t context_at = (vectors_at - sizeof(ucontext_t)) & ~uint64_t{15};

  Values own = values();
  if (restarted_call >= 0) {
    own.rax = restarted_call;
    own.rip -= kSystemCall.size();
  }
  ucontext_t context{};
  context.uc_flags = 7;            // It has the vectors and the stack segment.
  context.uc_stack.ss_flags = -1;  // The kernel skips one that is not valid, and so the thread keeps its own.
  const std::array in_order{own.r8,
                            own.r9,
                            own.r10,
                            own.r11,
                            own.r12,
                            own.r13,
                            own.r14,
                            own.r15,
                            own.rdi,
                            own.rsi,
                            own.rbp,
                            own.rbx,
                            own.rdx,
                            own.rax,
                            own.rcx,
                            own.rsp,
                            own.rip,
                            own.eflags,
                            own.cs | own.ss << 48};
  std::memcpy(context.uc_mcontext.gregs, in_order.data(), sizeof in_order);
  context.uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(vectors_at);
  std::memcpy(&context.uc_sigmask, &signal_mask, sizeof signal_mask);

  Frame frame{context_at - sizeof sigreturn_code, context_at, sigreturn_code,
              cat(raw_bytes(sigreturn_code), raw_bytes(context))};
  frame.bytes.resize(vectors_at - frame.start);
  frame.bytes += vectors;
  return frame;
}

std::optional<std::string> read_vectors(pid_t thread) { return read_register_set(thread, NT_X86_XSTATE); }
bool write_vectors(pid_t thread, const std::string& vectors) {
  return write_register_set(thread, NT_X86_XSTATE, vectors);
}

// mov $NUMBER, %eax
std::string instruction_naming(int32_t system_call) { return cat("\xb8", raw_bytes(system_call)); }

// mov SLOT(%rip), %rax
std::optional<uint64_t> decode_errno_slot(std::string_view code, uint64_t address) {
  constexpr std::string_view kLoad = "\x48\x8b\x05";
  const size_t at = code.substr(0, 16).find(kLoad);
  if (at == std::string_view::npos) return std::nullopt;
  return address + at + kLoad.size() + sizeof(int32_t) + ElfView::read<int32_t>(code, at + kLoad.size());
}

bool has_shadow_stack(pid_t thread) { return contains(status_field(thread, "x86_Thread_features"), "shstk"); }

}  // namespace allocswap
