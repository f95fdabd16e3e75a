// Each wrapper passes its arguments on as words, so the allocator sees the very call that the program made.
#include "shim/attach/hooks.h"

#include <sys/mman.h>

#include <tuple>

#include "profiler/capture/mappings.h"
#include "profiler/capture/observer.h"
#include "profiler/capture/sandbox.h"
#include "shim/record/gate.h"

namespace allocswap::shim {
namespace {

using capture::Observer;
using enum Function::Action;

constexpr const auto& kHooked = kFunctions<Function::kCore, Function::kSystem>;
constinit std::array<void*, kHooked.size()> reals{};

void* as_pointer(Word word) { return reinterpret_cast<void*>(word); }

// A program may free through a pointer that it copied before we came. The block's sample then goes when its
// address is handed out again.
[[gnu::always_inline]] inline void drop_stale_sample(void* block) {
  if (block != nullptr && capture::process.live.may_hold(block)) [[unlikely]]
    capture::release_sampled(block, 0, [](void*) {});
}

// Outside the gate, since operator new may throw.
[[gnu::noinline]] void note_block(uint8_t function, void* block, size_t size) {
  if (const Gate gate; gate) {
    drop_stale_sample(block);
    Observer::allocated(recording::AllocatingFunction{function}, block, size);
  }
}

[[gnu::noinline]] void note_release(uint8_t function, void* block) {
  if (const Gate gate; gate) Observer::release(recording::FreeingFunction{function}, block, [](void*) {});
}

template <typename Call>
void* watch_resize(uint8_t function, void* block, size_t size, Call call) {
  if (block == nullptr || size == 0) {
    note_release(recording::kReallocFree, block);
    void* fresh = call();
    return note_block(function, fresh, size), fresh;
  }
  const Gate gate;
  if (!gate) return call();
  Observer::Resize observed(block, size);
  void* resized = call();
  drop_stale_sample(resized);
  return observed.finish(recording::AllocatingFunction{function}, resized);
}

template <typename Call>
void* watch_mapping(Function::Action kind, const Words& arguments, Call call) {
  const Gate gate;
  if (!gate) return call();
  void* const start = as_pointer(arguments[0]);
  const auto flags = static_cast<int>(arguments[3]);
  if (kind == kMaps) return capture::after_mmap(false, call(), arguments[1], flags);
  if (kind == kRemaps) return capture::around_mremap(false, start, arguments[1], arguments[2], flags, call);
  capture::give_up_mapping(start, arguments[1]);
  return call();
}

template <typename Call>
long watch_sandbox(const SystemCall& made, Call call) {
  const Gate gate;
  if (!gate) return call();
  capture::SandboxWatch watch(made);
  return watch.finish(call());
}

[[gnu::always_inline]] inline void* watch_call(const Function& function, void* real, const Words& words) {
  const auto call = [&] { return std::apply(reinterpret_cast<AnyFunction*>(real), words); };
  if (function.action == kFrees) return note_release(function.counted_as, function.block_in(words)), call();
  if (function.action == kResizes)
    return watch_resize(function.counted_as, function.block_in(words), function.size_in(words), call);
  if (function.family == Function::kSystem) return watch_mapping(function.action, words, call);
  void* const result = call();
  if (const auto [block, size] = function.block_from(result, words); block != nullptr)
    note_block(function.counted_as, block, size);
  return result;
}

// There are many, and few programs call any.
[[gnu::noinline]] void* watch_own_api(size_t index, const Words& words) {
  return watch_call(kHooked[index], reals[index], words);
}

template <size_t Index>
[[gnu::noinline]] void* watch(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth) {
  static constexpr Function kFunction = kHooked[Index];
  const Words words{first, second, third, fourth, fifth, sixth};
  return kFunction.family == Function::kExtension ? watch_own_api(Index, words)
                                                  : watch_call(kFunction, reals[Index], words);
}

template <size_t Index>
void* wrapper(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth) {
  return (Gate::may_be_open() ? watch<Index> : reinterpret_cast<AnyFunction*>(reals[Index]))(
      first, second, third, fourth, fifth, sixth);
}

// `syscall` has a seventh argument.
template <size_t Index>
long kernel_wrapper(long first, long second, long third, long fourth, long fifth, long sixth, long seventh) {
  auto* const real = reinterpret_cast<long (*)(long, ...)>(reals[Index]);
  if (kHooked[Index].action == kControls) {
    return watch_sandbox({SYS_prctl, {first, second, third, fourth, fifth}},
                         [=] { return static_cast<int>(real(first, second, third, fourth, fifth)); });
  }
  if (first != SYS_prctl && first != SYS_seccomp)
    return real(first, second, third, fourth, fifth, sixth, seventh);
  return watch_sandbox({first, {second, third, fourth, fifth, sixth}},
                       [=] { return real(first, second, third, fourth, fifth, sixth); });
}

template <size_t Index>
void* wrapper_for() {
  if constexpr (kHooked[Index].action == kControls || kHooked[Index].action == kCallsKernel) {
    return reinterpret_cast<void*>(kernel_wrapper<Index>);
  } else {
    return reinterpret_cast<void*>(wrapper<Index>);
  }
}

template <size_t... Index>
std::span<const Hook> hooks_for(std::index_sequence<Index...> /*indexes*/) {
  static std::array<Hook, sizeof...(Index)> hooks{};
  if (hooks[0].function == nullptr) hooks = {Hook{&kHooked[Index], wrapper_for<Index>(), &reals[Index]}...};
  return hooks;
}

}  // namespace

std::span<const Hook> all_hooks() { return hooks_for(std::make_index_sequence<kHooked.size()>()); }

}  // namespace allocswap::shim
