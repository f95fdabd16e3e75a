#include "profiler/capture/unwinder.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>

#include "profiler/capture/frame_rule.h"
#include "profiler/capture/keep_errno.h"
#include "profiler/capture/modules.h"
#include "profiler/capture/state.h"

namespace allocswap::capture {
namespace {

// Shared by all threads without a lock. `check` is pc ^ rule, so a torn entry matches no pc.
struct CachedRule {
  std::atomic<uint64_t> check, rule;
};
struct alignas(2 * sizeof(CachedRule)) RuleSet {
  CachedRule newer, older;
};
constinit std::array<RuleSet, 4096> rule_cache{};

[[gnu::always_inline]] inline RuleSet& set_of(uintptr_t pc) { return rule_cache[pc % rule_cache.size()]; }

[[gnu::always_inline]] inline bool read_cached(const CachedRule& entry, uintptr_t pc, FrameRule& rule) {
  const uint64_t bits = entry.rule.load(std::memory_order_acquire);
  rule = std::bit_cast<FrameRule>(bits);
  return (entry.check.load(std::memory_order_relaxed) ^ bits) == pc;
}

void write_cached(CachedRule& entry, uint64_t check, uint64_t rule) {
  entry.check.store(check, std::memory_order_relaxed);
  entry.rule.store(rule, std::memory_order_release);
}

[[gnu::noinline]] FrameRule learn_rule(uintptr_t pc) {
  // A return address is just past its call, which may be the last instruction of a function.
  const uint16_t module = find_module(pc - 1);
  if (module == 0) return {};
  FrameRule rule = find_frame_rule(module_at(module).frame_table, pc - 1);
  // No call comes before the start of a function. makecontext puts such an address at the root.
  if (rule.kind == FrameRule::kUnknown &&
      find_frame_rule(module_at(module).frame_table, pc).kind != FrameRule::kUnknown)
    rule.kind = FrameRule::kOutermost;
  rule.module = module;
  RuleSet& set = set_of(pc);
  write_cached(set.older, set.newer.check.load(std::memory_order_relaxed),
               set.newer.rule.load(std::memory_order_acquire));
  write_cached(set.newer, pc ^ std::bit_cast<uint64_t>(rule), std::bit_cast<uint64_t>(rule));
  return rule;
}

// `verified` is the unloadable file last found to be in place during this walk.
[[gnu::always_inline]] inline FrameRule rule_for(uintptr_t pc, uint16_t& verified) {
  const RuleSet& set = set_of(pc);
  FrameRule rule;
  if (!read_cached(set.newer, pc, rule) && !read_cached(set.older, pc, rule)) [[unlikely]]
    return learn_rule(pc);
  if (rule.module >= kFirstUnloadable && rule.module != verified) [[unlikely]] {
    if (!is_still_loaded(rule.module, pc - 1)) return learn_rule(pc);
    verified = rule.module;
  }
  return rule;
}

// The kernel reads the new mask before it rejects the invalid operation, and every sandbox allows this call.
bool is_page_readable(uintptr_t page) {
  const KeepErrno keep_errno;
  return page != 0 && syscall(SYS_rt_sigprocmask, -1, page, nullptr, sizeof(uint64_t)) != 0 &&
         errno == EINVAL;
}

// Grows the range up to a nearby address. A distant one is on another stack, and starts a new range.
[[gnu::noinline]] bool extend(AddressRange& readable, uintptr_t address) {
  constexpr uintptr_t kPage = recording::kPage;
  constexpr uintptr_t kNear = 256 * kPage;
  const uintptr_t page = address & ~(kPage - 1);
  if (!is_page_readable(page)) return false;
  if (page - readable.end < kNear) {
    while (readable.end < page && is_page_readable(readable.end)) readable.end += kPage;
    if (readable.end == page) {
      readable.end += kPage;
      return true;
    }
  } else if (readable.start - page < kNear) {
    while (readable.start > page && is_page_readable(readable.start - kPage)) readable.start -= kPage;
    if (readable.start == page) return true;
  }
  readable = {page, page + kPage};
  return true;
}

[[gnu::always_inline]] inline bool load(AddressRange& readable, uintptr_t address, uintptr_t& value) {
  address &= ~uintptr_t{7};
  if ((address < readable.start || address >= readable.end) && !extend(readable, address)) [[unlikely]]
    return false;
  value = *reinterpret_cast<const uintptr_t*>(address);
  return true;
}

// Python's trampolines for perf call the interpreter, and then only drop one word and return.
bool is_python_trampoline(uintptr_t pc) {
  constexpr std::array<uint8_t, 5> kEnding{0x48, 0x83, 0xc4, 0x08, 0xc3};
  return pc % recording::kPage <= recording::kPage - kEnding.size() &&
         is_page_readable(pc & ~(recording::kPage - 1)) &&
         std::equal(kEnding.begin(), kEnding.end(), reinterpret_cast<const uint8_t*>(pc));
}

[[gnu::noinline]] Registers step_out_of_special_frame(FrameRule rule, AddressRange& readable, Registers now) {
  Registers caller{};
  bool found = false;
  if (rule.kind == FrameRule::kRealigned) {
    found = load(readable, now.frame + rule.offset, caller.stack) &&
            load(readable, now.frame, caller.frame) && load(readable, caller.stack - 8, caller.pc);
  } else if (rule.module == 0 && is_python_trampoline(now.pc)) {
    caller = {0, now.stack + 16, now.frame};
    found = load(readable, now.stack + 8, caller.pc);
  } else if (rule.kind == FrameRule::kUnknown) {
    // Generated code keeps a frame pointer, if anything. Other uses of that register rarely point just above.
    constexpr uintptr_t kLargestFrame = 16 << 10;
    caller.stack = now.frame + 16;
    found = now.frame - now.stack < kLargestFrame && now.frame % 8 == 0 &&
            load(readable, now.frame, caller.frame) && load(readable, now.frame + 8, caller.pc);
  } else {
    const uintptr_t saved = now.stack + offsetof(ucontext_t, uc_mcontext.gregs);
    found = load(readable, saved + sizeof(greg_t) * REG_RSP, caller.stack) &&
            load(readable, saved + sizeof(greg_t) * REG_RBP, caller.frame) &&
            load(readable, saved + sizeof(greg_t) * REG_RIP, caller.pc);
    ++caller.pc;  // It was interrupted there, not called from before there.
  }
  return found ? caller : Registers{};
}

// `frame_source` is where the frame pointer's value was read from, or 0 while it is the first one.
[[gnu::always_inline]] inline bool step(FrameRule rule, AddressRange& readable, Registers& registers,
                                        uintptr_t first_stack, uintptr_t& frame_source, Evidence& evidence) {
  uintptr_t address = registers.stack + rule.offset;
  if (rule.kind != FrameRule::kFromStackPointer) {
    if (rule.kind != FrameRule::kFromFramePointer) [[unlikely]] {
      evidence.is_complete = false;
      registers = step_out_of_special_frame(rule, readable, registers);
      return true;
    }
    address = registers.frame + rule.offset;
    if (frame_source == 0) evidence.frame_pointer = registers.frame;
    if (frame_source != 0) evidence.add(frame_source - first_stack, registers.frame);
  }
  registers.stack = address;
  if (rule.saved_frame_pointer != 0) frame_source = address + rule.saved_frame_pointer;
  const bool loaded = load(readable, address - 8, registers.pc) &&
                      (rule.saved_frame_pointer == 0 || load(readable, frame_source, registers.frame));
  evidence.add(loaded ? address - 8 - first_stack : UINTPTR_MAX, registers.pc);
  return loaded;
}

}  // namespace

// Of a stack that is too deep, the inner frames are kept, and the outermost ones go round in the rest.
void unwind(const Registers& start, AddressRange& readable, Stack& stack) {
  constexpr size_t kInnerFrames = 96;
  constexpr size_t kMostLaps = 64;
  Registers registers = start;
  Evidence& evidence = stack.evidence;
  evidence.is_complete = true;
  evidence.count = evidence.highest_offset = 0;
  evidence.frame_pointer = 0;
  const uintptr_t first_stack = registers.stack;
  uintptr_t frame_source = 0;
  uint16_t verified = 0;
  uint64_t hash = 0;
  const auto mix = [&](uint64_t entry) { hash = std::rotl((hash ^ entry) * 0x9e3779b97f4a7c15, 29); };
  size_t depth = 0;
  size_t laps = 0;
  bool reached_root = false;
  AddressRange* range = &readable;
  while (laps < kMostLaps && (registers.pc - 4096) >> Stack::kAddressBits == 0) {
    const FrameRule rule = rule_for(registers.pc, verified);
    uint64_t entry = uint64_t{rule.module} << Stack::kAddressBits | registers.pc;
    // Other code may come to lie at the same address.
    if (rule.module == 0 || rule.module >= kFirstUnloadable) [[unlikely]] {
      evidence.is_complete = false;
      entry -= module_at(rule.module).base;
    }
    stack.entries[depth] = entry;
    mix(entry);
    if (++depth == stack.entries.size()) [[unlikely]] {
      depth = kInnerFrames;
      ++laps;
    }
    reached_root = rule.kind == FrameRule::kOutermost;
    // A guess may lead to a stack that was mapped when we last looked, and is not now.
    if (rule.kind == FrameRule::kUnknown && range == &readable) [[unlikely]]
      range = &(stack.readable_after_guess = {});
    if (reached_root || !step(rule, *range, registers, first_stack, frame_source, evidence)) break;
  }
  if (laps > 0) {
    std::rotate(&stack.entries[kInnerFrames], &stack.entries[depth], stack.entries.end());
    stack.entries[kInnerFrames - 1] = recording::kCutFrame;
    depth = reached_root ? stack.entries.size() : kInnerFrames;
    hash = 0;
    std::for_each_n(stack.entries.begin(), depth, mix);
  } else if (!reached_root) {
    mix(stack.entries[depth++] = recording::kCutFrame);
  }
  stack.depth = depth;
  stack.hash = hash;
}

void forget_all_rules() {
  for (RuleSet& set : rule_cache) {
    write_cached(set.newer, 0, 0);
    write_cached(set.older, 0, 0);
  }
}

void forget_rules_of(uint16_t module) {
  for (RuleSet& set : rule_cache) {
    for (CachedRule* entry : {&set.newer, &set.older}) {
      if (std::bit_cast<FrameRule>(entry->rule.load(std::memory_order_relaxed)).module == module)
        write_cached(*entry, 0, 0);
    }
  }
}

}  // namespace allocswap::capture
