#include "profiler/capture/unwinder.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"
#include "profiler/capture/frame_rule.h"
#include "profiler/capture/modules.h"
#include "profiler/capture/state.h"

namespace allocswap::capture {

constinit SecondUnwinder* second_unwinder = nullptr;

// The kernel reads the new mask before it rejects the invalid operation, and nearly every sandbox allows this
// call.
bool is_page_readable(uintptr_t page) {
  const KeepErrno keep_errno;
  return page != 0 && system_call(SYS_rt_sigprocmask, -1, page, nullptr, sizeof(uint64_t)) != 0 &&
         errno == EINVAL;
}

namespace {

constexpr uintptr_t kPage = processor::kSmallestPage;
constexpr intptr_t kWord = sizeof(uintptr_t);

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

bool has_code(uintptr_t pc, std::string_view code) {
  return !code.empty() && pc % kPage <= kPage - code.size() && is_page_readable(pc & -kPage) &&
         std::equal(code.begin(), code.end(), reinterpret_cast<const char*>(pc));
}

[[gnu::noinline]] FrameRule learn_rule(uintptr_t pc) {
  // A return address is just past its call, which may be the last instruction of a function.
  const uint16_t module = find_module(pc - 1);
  FrameRule rule = find_frame_rule(module_at(module).frame_table, pc - 1);
  // On Arm, the kernel supplies this code, and does not describe it.
  if (!processor::kCallsPush && rule.kind == FrameRule::kUndescribed &&
      has_code(pc, processor::kSignalReturn))
    rule.kind = FrameRule::kSignal;
  if (module == 0) return rule;
  if (rule.kind == FrameRule::kUnfollowed) header->needs_libunwind.store(true, std::memory_order_relaxed);
  // No call comes before the start of a function. makecontext puts such an address at the root.
  if (rule.kind == FrameRule::kUndescribed &&
      find_frame_rule(module_at(module).frame_table, pc).kind != FrameRule::kUndescribed)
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

// Grows the range up to a nearby address. A distant one is on another stack, and starts a new range.
[[gnu::noinline]] bool extend(AddressRange& readable, uintptr_t address) {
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

// Generated code keeps a frame pointer, if anything. Other uses of that register rarely point just above.
bool guess_caller(AddressRange& readable, Registers now, Registers& caller) {
  constexpr uintptr_t kLargestFrame = 16 << 10;
  if (now.frame - now.stack >= kLargestFrame || now.frame % kWord != 0 ||
      !load(readable, now.frame, caller.frame) || !load(readable, now.frame + kWord, caller.pc))
    return false;
  caller.pc = processor::without_signature(caller.pc);
  caller.stack = now.frame + 2 * kWord;
  if (processor::kCallsPush) return true;
  // The guess does not tell where this frame ends, but the caller's own rule may.
  uint16_t verified = 0;
  if (const FrameRule next = rule_for(caller.pc, verified);
      next.kind == FrameRule::kFromStackPointer && next.saved_frame_pointer != 0)
    caller.stack = caller.frame - (next.saved_frame_pointer + next.offset) * kWord;
  return true;
}

[[gnu::noinline]] Registers step_out_of_special_frame(FrameRule rule, AddressRange& readable, Registers now,
                                                      uintptr_t& link) {
  Registers caller{};
  bool found = false;
  if (rule.kind == FrameRule::kRealigned) {
    found = load(readable, now.frame + rule.offset * kWord, caller.stack) &&
            load(readable, now.frame, caller.frame) && load(readable, caller.stack - kWord, caller.pc);
  } else if (rule.kind == FrameRule::kSignal) {
    constexpr processor::SignalOffsets kAt = processor::kSignalOffsets;
    found = load(readable, now.stack + kAt.stack, caller.stack) &&
            load(readable, now.stack + kAt.frame, caller.frame) &&
            load(readable, now.stack + kAt.pc, caller.pc) && load(readable, now.stack + kAt.link, link);
    ++caller.pc;  // It was interrupted there, not called from before there.
  } else if (rule.kind == FrameRule::kLeaf) {
    caller = {processor::without_signature(std::exchange(link, 0)), now.stack + rule.offset * kWord,
              now.frame};
    found = true;
  } else if (rule.module == 0 && has_code(now.pc, processor::kTrampolineEnd)) {
    caller = {0, now.stack + 2 * kWord, now.frame};
    found = load(readable, now.stack + kWord, caller.pc);
  } else {
    found = guess_caller(readable, now, caller);
  }
  return found ? caller : Registers{};
}

// `frame_source` is where the frame pointer's value was read from, or 0 while it is the first one.
[[gnu::always_inline]] inline bool step(FrameRule rule, AddressRange& readable, Registers& registers,
                                        uintptr_t first_stack, uintptr_t& frame_source, Stack& stack) {
  Evidence& evidence = stack.evidence;
  uintptr_t address = registers.stack + rule.offset * kWord;
  if (rule.kind != FrameRule::kFromStackPointer) {
    if (rule.kind != FrameRule::kFromFramePointer) [[unlikely]] {
      evidence.is_complete = false;
      registers = step_out_of_special_frame(rule, readable, registers, stack.interrupted_link);
      return true;
    }
    address = registers.frame + rule.offset * kWord;
    if (frame_source == 0) evidence.frame_pointer = registers.frame;
    if (frame_source != 0) evidence.add(frame_source - first_stack, registers.frame);
  }
  registers.stack = address;
  if (rule.saved_frame_pointer != 0) frame_source = address + rule.saved_frame_pointer * kWord;
  address += (processor::kCallsPush ? -1 : rule.saved_frame_pointer + rule.return_address) * kWord;
  const bool loaded = load(readable, address, registers.pc) &&
                      (rule.saved_frame_pointer == 0 || load(readable, frame_source, registers.frame));
  evidence.add(loaded ? address - first_stack : UINTPTR_MAX, registers.pc);
  registers.pc = processor::without_signature(registers.pc);
  return loaded;
}

// Of a stack that is too deep, the inner frames are kept, and the outermost ones go round in the rest.
class FrameList {
 public:
  FrameList(Stack& stack, uint16_t folded) : folded_(folded), stack_(&stack) {}

  [[gnu::always_inline]] bool takes(uintptr_t pc) const {
    constexpr size_t kMostLaps = 64, kLongestRun = 2048;
    return !reached_root && laps_ < kMostLaps && folded_frames_ < kLongestRun &&
           (pc - kPage) >> Stack::kAddressBits == 0;
  }

  [[gnu::always_inline]] FrameRule add(uintptr_t pc, uintptr_t stack_pointer) {
    const FrameRule rule = rule_for(pc, verified_);
    reached_root = rule.kind == FrameRule::kOutermost;
    if (folded_frames_ > 0 && (rule.module == folded_ || rule.module == 0)) [[unlikely]] {
      ++folded_frames_;
      return rule;
    }
    folded_frames_ = rule.module == folded_ ? 1 : 0;
    uint64_t entry = uint64_t{rule.module} << Stack::kAddressBits | pc;
    // Other code may come to lie at the same address.
    if (rule.module == 0 || rule.module >= kFirstUnloadable) [[unlikely]] {
      stack_->evidence.is_complete = false;
      entry -= module_at(rule.module).base;
    }
    stack_->entries[depth_] = entry;
    stack_->stack_pointers[depth_] = stack_pointer;
    mix(entry);
    if (++depth_ == stack_->entries.size()) [[unlikely]] {
      depth_ = kInnerFrames;
      ++laps_;
    }
    return rule;
  }

  [[gnu::always_inline]] void finish() {
    auto& entries = stack_->entries;
    if (laps_ > 0) {
      for (Stack::Words* words : {&entries, &stack_->stack_pointers})
        std::rotate(&(*words)[kInnerFrames], &(*words)[depth_], words->end());
      entries[kInnerFrames - 1] = recording::kCutFrame;
      depth_ = reached_root ? entries.size() : kInnerFrames;
      hash_ = 0;
      for (size_t level = 0; level < depth_; ++level) mix(entries[level]);
    } else if (!reached_root) {
      stack_->stack_pointers[depth_] = UINT64_MAX;
      mix(entries[depth_++] = recording::kCutFrame);
    }
    stack_->depth = depth_;
    stack_->hash = hash_;
  }

  bool reached_root = false;

 private:
  static constexpr size_t kInnerFrames = 96;

  [[gnu::always_inline]] void mix(uint64_t entry) { hash_ = Stack::mix(hash_, entry); }

  uint16_t verified_ = 0, folded_;
  uint16_t folded_frames_ = 0;  // In the current run.
  Stack* stack_;
  uint64_t hash_ = 0;
  size_t depth_ = 0, laps_ = 0;
};

// The last frame of the list, which is yet to be stepped out of.
struct Place {
  FrameList list;
  Registers registers;
  FrameRule rule;
};

// Such a frame may depend on any register, so the second unwinder must start from the very top. It goes on
// for as long as frames are described. Everything is passed by value, to stay in the fast path's registers.
[[gnu::noinline]] Place hand_over(Place place) {
  struct Walk {
    Place& place;
    bool has_caught_up = false;
    FrameRule rule = {};
  } walk{place};
  VisitFrame* const visit = [](void* context, Registers frame) {
    auto& [last, has_caught_up, rule] = *static_cast<Walk*>(context);
    if (rule.kind == FrameRule::kSignal) ++frame.pc;
    if (!has_caught_up) {
      uint16_t verified = 0;
      rule = rule_for(frame.pc, verified);
      has_caught_up = frame.pc == last.registers.pc && frame.stack >= last.registers.stack;
    } else if (last.list.takes(frame.pc)) {
      last.rule = rule = last.list.add(frame.pc, frame.stack);
      last.registers = frame;
    } else {
      return false;
    }
    return rule.kind != FrameRule::kUndescribed && rule.kind != FrameRule::kOutermost;
  };
  if (second_unwinder(visit, &walk) && walk.has_caught_up) place.list.reached_root = true;
  return place;
}

}  // namespace

void unwind(const Registers& start, AddressRange& readable, Stack& stack, uint16_t folded) {
  Registers registers = start;
  stack.evidence.is_complete = true;
  stack.evidence.count = stack.evidence.highest_offset = 0;
  stack.evidence.frame_pointer = stack.interrupted_link = 0;
  uintptr_t frame_source = 0;
  const uintptr_t first_stack = registers.stack;
  FrameList list(stack, folded);
  AddressRange* range = &readable;
  while (list.takes(registers.pc)) {
    FrameRule rule = list.add(registers.pc, registers.stack);
    if (rule.kind <= FrameRule::kOutermost) [[unlikely]] {
      if (rule.kind == FrameRule::kUnfollowed && second_unwinder != nullptr) {
        const Place place = hand_over({list, registers, rule});
        list = place.list, registers = place.registers, rule = place.rule;
        stack.evidence.is_complete = false;
      }
      if (list.reached_root || !processor::kHasFastUnwinder) break;
      // A guess may lead to a stack that was mapped when we last looked, and is not now.
      if (range == &readable) range = &(stack.readable_after_guess = {});
    }
    if (!step(rule, *range, registers, first_stack, frame_source, stack)) break;
  }
  list.finish();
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
