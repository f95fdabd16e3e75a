#include <cpuid.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <csignal>

#include "launcher/attach/processor.h"
#include "launcher/system/process_tree.h"
#include "shim/children/elf_view.h"

namespace allocswap {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kSystemCall = "\x0f\x05";

template <typename T>
std::string_view raw_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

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

bool ThreadRegisters::read(pid_t thread) { return ptrace(PTRACE_GETREGS, thread, nullptr, &values_) == 0; }
bool ThreadRegisters::write(pid_t thread) const {
  return ptrace(PTRACE_SETREGS, thread, nullptr, &values_) == 0;
}

uint64_t ThreadRegisters::code() const { return values_.rip; }
uint64_t ThreadRegisters::stack() const { return values_.rsp; }
uint64_t ThreadRegisters::thread_pointer() const { return values_.fs_base; }
long ThreadRegisters::system_call() const { return static_cast<long>(values_.orig_rax); }
uint64_t ThreadRegisters::system_call_argument(size_t index) const {
  return std::array{values_.rdi, values_.rsi, values_.rdx, values_.r10, values_.r8, values_.r9}.at(index);
}
long ThreadRegisters::result() const { return static_cast<long>(values_.rax); }
void ThreadRegisters::set_result(long result) { values_.rax = result; }
void ThreadRegisters::set_system_call(long number) { values_.orig_rax = number; }
void ThreadRegisters::go_to(uint64_t code) { values_.rip = code; }

void ThreadRegisters::prepare_call(uint64_t function, const CallArguments& arguments, uint64_t frame) {
  constexpr uint64_t kTrapFlag = 1 << 8, kDirectionFlag = 1 << 10, kAlignmentFlag = 1 << 18;
  values_.rip = function;
  values_.rsp = frame;
  std::tie(values_.rdi, values_.rsi, values_.rdx, values_.rcx) = std::tuple_cat(arguments);
  values_.eflags &= ~(kTrapFlag | kDirectionFlag | kAlignmentFlag);
}

ThreadRegisters::Frame ThreadRegisters::signal_frame(uint64_t top, std::string vectors, uint64_t signal_mask,
                                                     uint64_t sigreturn_code, long restarted_call) const {
  mark_for_sigreturn(vectors);
  const uint64_t vectors_at = (top - vectors.size()) & ~uint64_t{63};
  const uint64_t context_at = (vectors_at - sizeof(ucontext_t)) & ~uint64_t{15};

  user_regs_struct own = values_;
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

  Frame frame{context_at - sizeof sigreturn_code, context_at,
              cat(raw_bytes(sigreturn_code), raw_bytes(context))};
  frame.bytes.resize(vectors_at - frame.start);
  frame.bytes += vectors;
  return frame;
}

int vector_register_set() { return NT_X86_XSTATE; }

std::string_view sigreturn_instructions() { return "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv; }

// mov $NUMBER, %eax
std::optional<long> decode_timed_wait(std::string_view code) {
  for (const int32_t number : {SYS_clock_nanosleep, SYS_futex, SYS_poll, SYS_nanosleep}) {
    if (contains(code, cat("\xb8", raw_bytes(number)))) return number;
  }
  return std::nullopt;
}

// mov SLOT(%rip), %rax
std::optional<uint64_t> decode_errno_slot(std::string_view code, uint64_t address) {
  constexpr std::string_view kLoad = "\x48\x8b\x05";
  const size_t at = code.substr(0, 16).find(kLoad);
  if (at == std::string_view::npos) return std::nullopt;
  return address + at + kLoad.size() + sizeof(int32_t) + ElfView::read<int32_t>(code, at + kLoad.size());
}

bool has_shadow_stack(pid_t thread) { return contains(status_field(thread, "x86_Thread_features"), "shstk"); }

}  // namespace allocswap
