// Every operator new and operator delete. An allocator's own may abort where it should throw, and would
// bypass a program that replaces only the plain form.
#include "shim/swap/operators.h"

#include <atomic>
#include <cstdlib>

#include "shim/loader/operator_names.h"
#include "shim/swap/family.h"

namespace allocswap::shim {
namespace {

// The runtime's operator has all that we cannot do without linking it: the new_handler loop,
// bad_alloc, and forwarding to the forms that the program replaced.
template <size_t Index>
[[gnu::noinline]] void* defer_to_runtime(Word first, Word second, Word third) {
  static constinit std::atomic<void*> cache{};
  if (cache.load(std::memory_order_relaxed) == nullptr) cache = find_runtime_function(kOperators[Index].name);
  return reinterpret_cast<void* (*)(Word, Word, Word)>(cache.load(std::memory_order_relaxed))(first, second,
                                                                                              third);
}

template <size_t Index>
[[gnu::always_inline]] inline auto serve(Word first, Word second, Word third) {
  constexpr Operator kThis = kOperators[Index];
  if constexpr (kThis.is_new) {
    void* block =
        kThis.is_aligned ? allocate_aligned_by(backend.posix_memalign, second, first) : backend.malloc(first);
    // Words that are no arguments must not cost a register.
    if (block == nullptr) [[unlikely]]
      return defer_to_runtime<Index>(first, kThis.is_aligned || kThis.is_nothrow ? second : 0,
                                     kThis.is_aligned && kThis.is_nothrow ? third : 0);
    constexpr Fit kFit = kThis.is_aligned ? Fit::kUnknown : kThis.is_nothrow ? Fit::kWhole : Fit::kByRequest;
    return Observer::allocated<kFit>(kThis.is_array ? recording::kNewArray : recording::kNew, block, first);
  } else {
    Observer::release(kThis.is_array ? recording::kDeleteArray : recording::kDelete,
                      reinterpret_cast<void*>(first), backend.free);
  }
}

template <size_t Index>
using Result = decltype(serve<Index>(0, 0, 0));

template <size_t Index>
[[gnu::noinline]] Result<Index> serve_or_defer(Word first, Word second, Word third) {
  resolve_backend();
  return backend.serves_operators ? serve<Index>(first, second, third)
                                  : static_cast<Result<Index>>(defer_to_runtime<Index>(first, second, third));
}

consteval size_t index_of(std::string_view name) {
  return std::find_if(kOperators.begin(), kOperators.end(),
                      [&](const Operator& each) { return each.name == name; }) -
         kOperators.begin();
}

}  // namespace

void* find_runtime_function(const char* name) {
  void* found = nullptr;
  bool passed = false;
  visit_objects([&](const LoadedObject& object) {
    if (passed && object.find(kSetNewHandler) != nullptr) found = object.find(name);
    passed = passed || object.is_this_library();
    return found != nullptr;
  });
  if (found == nullptr) found = find_later(name);
  if (found == nullptr) std::abort();  // With no runtime there is no bad_alloc to throw.
  return found;
}

#define ALLOCSWAP_DEFINE_OPERATOR(NAME)                                               \
  ALLOCSWAP_EXPORT Result<index_of(#NAME)> define##NAME(Word, Word, Word) asm(#NAME); \
  Result<index_of(#NAME)> define##NAME(Word first, Word second, Word third) {         \
    if (backend.serves_operators) [[likely]]                                          \
      return serve<index_of(#NAME)>(first, second, third);                            \
    return serve_or_defer<index_of(#NAME)>(first, second, third);                     \
  }
ALLOCSWAP_FOR_EACH_OPERATOR(ALLOCSWAP_DEFINE_OPERATOR)

}  // namespace allocswap::shim
