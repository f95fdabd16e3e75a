// Each wrapper passes its arguments on as words, so the allocator sees the very call that the program made.
#include "shim/attach/hooks.h"

#include <sys/mman.h>

#include <cstring>

#include "profiler/capture/mappings.h"
#include "profiler/capture/observer.h"
#include "profiler/capture/sandbox.h"
#include "shim/attach/gate.h"

namespace allocswap::shim {
namespace {

using capture::Observer;
using Word = uintptr_t;
using AnyFunction = void*(Word, Word, Word, Word, Word, Word);
using enum recording::AllocatingFunction;
using enum recording::FreeingFunction;

struct Shape {
  enum Kind {
    kSizeFirst,
    kSizeSecond,
    kProduct,
    kPosix,
    kText,
    kResize,
    kResizeArray,
    kRelease,
    kMap,
    kUnmap,
    kRemap,
    kControl
  };

  const char* name;
  Hook::Family family;
  Kind kind;
  uint8_t counted_as = 0;
};

constexpr std::array kShapes{
    Shape{"malloc", Hook::kCore, Shape::kSizeFirst, kMalloc},
    Shape{"free", Hook::kCore, Shape::kRelease, kFree},
    Shape{"calloc", Hook::kCore, Shape::kProduct, kCalloc},
    Shape{"realloc", Hook::kCore, Shape::kResize, kRealloc},
    Shape{"posix_memalign", Hook::kCore, Shape::kPosix, kPosixMemalign},
    Shape{"aligned_alloc", Hook::kCore, Shape::kSizeSecond, kAlignedAlloc},
    Shape{"memalign", Hook::kCore, Shape::kSizeSecond, kMemalign},
    Shape{"valloc", Hook::kCore, Shape::kSizeFirst, kValloc},
    Shape{"pvalloc", Hook::kCore, Shape::kSizeFirst, kPvalloc},
    Shape{"reallocarray", Hook::kDerived, Shape::kResizeArray, kReallocarray},
    Shape{"strdup", Hook::kDerived, Shape::kText, kMalloc},
    Shape{"strndup", Hook::kDerived, Shape::kText, kMalloc},
    Shape{"free_sized", Hook::kDerived, Shape::kRelease, kFree},
    Shape{"free_aligned_sized", Hook::kDerived, Shape::kRelease, kFree},
    Shape{"_Znwm", Hook::kOperator, Shape::kSizeFirst, kNew},
    Shape{"_Znam", Hook::kOperator, Shape::kSizeFirst, kNewArray},
    Shape{"_ZnwmRKSt9nothrow_t", Hook::kOperator, Shape::kSizeFirst, kNew},
    Shape{"_ZnamRKSt9nothrow_t", Hook::kOperator, Shape::kSizeFirst, kNewArray},
    Shape{"_ZnwmSt11align_val_t", Hook::kOperator, Shape::kSizeFirst, kNew},
    Shape{"_ZnamSt11align_val_t", Hook::kOperator, Shape::kSizeFirst, kNewArray},
    Shape{"_ZdlPv", Hook::kOperator, Shape::kRelease, kDelete},
    Shape{"_ZdaPv", Hook::kOperator, Shape::kRelease, kDeleteArray},
    Shape{"_ZdlPvm", Hook::kOperator, Shape::kRelease, kDelete},
    Shape{"_ZdaPvm", Hook::kOperator, Shape::kRelease, kDeleteArray},
    Shape{"_ZdlPvSt11align_val_t", Hook::kOperator, Shape::kRelease, kDelete},
    Shape{"_ZdaPvSt11align_val_t", Hook::kOperator, Shape::kRelease, kDeleteArray},
    Shape{"_ZdlPvmSt11align_val_t", Hook::kOperator, Shape::kRelease, kDelete},
    Shape{"_ZdaPvmSt11align_val_t", Hook::kOperator, Shape::kRelease, kDeleteArray},
    Shape{"mmap", Hook::kSystem, Shape::kMap},
    Shape{"mmap64", Hook::kSystem, Shape::kMap},
    Shape{"munmap", Hook::kSystem, Shape::kUnmap},
    Shape{"mremap", Hook::kSystem, Shape::kRemap},
    Shape{"prctl", Hook::kSystem, Shape::kControl},
};

constinit std::array<void*, kShapes.size()> reals{};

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
    note_release(kReallocFree, block);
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
void* watch_mapping(Shape::Kind kind, const std::array<Word, 4>& arguments, Call call) {
  const Gate gate;
  if (!gate) return call();
  void* const old_start = as_pointer(arguments[0]);
  const uint32_t owner = kind != Shape::kMap ? capture::give_up_mapping(old_start, arguments[1]) : 0;
  void* const start = call();
  if (kind == Shape::kUnmap) return start;
  if (start == MAP_FAILED) {
    if (owner != 0) capture::assign_mapping(old_start, processor::whole_pages(arguments[1]), owner);
  } else if (kind == Shape::kMap ? (arguments[3] & MAP_ANONYMOUS) != 0 : owner != 0) {
    capture::assign_mapping_to_caller(start, processor::whole_pages(arguments[kind == Shape::kMap ? 1 : 2]));
  } else if (kind == Shape::kMap) {
    capture::give_up_mapping(start, arguments[1]);
  }
  return start;
}

// Nobody has checked that the new filter allows the recorder's calls.
[[gnu::noinline]] void leave_before_sandbox() {
  if (const Gate gate; gate) ++capture::header->sandboxed;
  Gate::close();
}

template <size_t Index>
[[gnu::noinline]] void* watch(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth) {
  constexpr Shape kShape = kShapes[Index];
  const auto call = [&] {
    return reinterpret_cast<AnyFunction*>(reals[Index])(first, second, third, fourth, fifth, sixth);
  };
  if constexpr (kShape.kind == Shape::kControl) {
    if (capture::begins_sandbox(static_cast<int>(first))) leave_before_sandbox();
    return call();
  } else if constexpr (kShape.family == Hook::kSystem) {
    return watch_mapping(kShape.kind, {first, second, third, fourth}, call);
  } else if constexpr (kShape.kind == Shape::kRelease) {
    return note_release(kShape.counted_as, as_pointer(first)), call();
  } else if constexpr (kShape.kind == Shape::kResize || kShape.kind == Shape::kResizeArray) {
    size_t size = second;
    if (kShape.kind == Shape::kResizeArray && __builtin_mul_overflow(second, third, &size)) return call();
    return watch_resize(kShape.counted_as, as_pointer(first), size, call);
  } else if constexpr (kShape.kind == Shape::kPosix) {
    void* result = call();
    if (static_cast<int>(reinterpret_cast<Word>(result)) == 0)
      note_block(kShape.counted_as, *static_cast<void**>(as_pointer(first)), third);
    return result;
  } else {
    void* block = call();
    if (block == nullptr) return nullptr;
    note_block(kShape.counted_as, block,
               kShape.kind == Shape::kText        ? std::strlen(static_cast<char*>(block)) + 1
               : kShape.kind == Shape::kProduct   ? first * second
               : kShape.kind == Shape::kSizeFirst ? first
                                                  : second);
    return block;
  }
}

template <size_t Index>
void* wrapper(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth) {
  return (Gate::may_be_open() ? watch<Index> : reinterpret_cast<AnyFunction*>(reals[Index]))(
      first, second, third, fourth, fifth, sixth);
}

template <size_t... Index>
std::span<const Hook> hooks_for(std::index_sequence<Index...> /*indexes*/) {
  static const std::array hooks{Hook{kShapes[Index].name, kShapes[Index].family,
                                     reinterpret_cast<void*>(wrapper<Index>), reals[Index]}...};
  return hooks;
}

}  // namespace

std::span<const Hook> all_hooks() { return hooks_for(std::make_index_sequence<kShapes.size()>()); }

}  // namespace allocswap::shim
